package snapshot

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"reflect"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/runbook/runbook/engine/internal/cluster"
	"github.com/runbook/runbook/engine/internal/journal"
)

// Version is the format version of the snapshots that this release writes.
const Version = 1

// A header is what a snapshot has, under "snapshot", beyond kubectl's List.
type header struct {
	Version int             `json:"version"`
	TakenAt time.Time       `json:"takenAt,omitzero"`
	Cluster journal.Cluster `json:"cluster"`
	Covers  []coverage      `json:"covers"`
	Served  cluster.Catalog `json:"served"`
}

// A coverage says that the snapshot has every object of a kind.
type coverage struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	// Namespaces narrows the claim.
	Namespaces []string        `json:"namespaces,omitempty"`
	Schema     *cluster.Schema `json:"schema,omitempty"`
}

func parseHeader(text []byte) (*header, error) {
	var h header
	err := json.Unmarshal(text, &h) // fills in all that it can
	if err != nil {
		err = h.reread(text, err)
	}
	switch {
	case h.Version > Version:
		return nil, fmt.Errorf("the snapshot has format version %d, and this release reads up to %d; upgrade runbook", h.Version, Version)
	case err != nil:
		return nil, fmt.Errorf("the snapshot's header is malformed: %w, or take the snapshot again", err)
	case h.Version < 1:
		return nil, fmt.Errorf("the snapshot's header has no format version; take the snapshot again")
	}
	return &h, nil
}

// reread decodes by its Go type a header that has failed for the given cause.
func (h *header) reread(text []byte, cause error) error {
	node, _ := piece{text: text}.parse()
	if node == nil {
		return cause
	}
	text, err := (&converter{expanded: new(atomic.Int64)}).toJSON(node, reflect.TypeFor[header]())
	if err != nil {
		return errors.Unwrap(err) // its line is not the file's
	}
	return json.Unmarshal(text, h)
}

// Write saves the snapshot as a List in JSON, one object to a line. The same
// content gives the same bytes.
func (s *Snapshot) Write(w io.Writer) error {
	s.mu.RLock()
	defer s.mu.RUnlock()
	kinds := slices.SortedFunc(maps.Keys(s.tables), func(a, b schema.GroupVersionKind) int {
		return strings.Compare(a.String(), b.String())
	})
	head, err := json.Marshal(s.header(kinds))
	if err != nil {
		return fmt.Errorf("the snapshot's header: %w", err)
	}
	out := bufio.NewWriter(w) // keeps the first error for Flush
	fmt.Fprintf(out, "{\"apiVersion\":\"v1\",\"kind\":\"List\",\n\"snapshot\":%s,\n\"items\":[", head)
	separator := ""
	for _, kind := range kinds {
		for _, e := range s.tables[kind].entries {
			text, err := e.text()
			if err != nil {
				return err
			}
			fmt.Fprintf(out, "%s\n%s", separator, text)
			separator = ","
		}
	}
	fmt.Fprint(out, "\n]}\n")
	return out.Flush()
}

func (s *Snapshot) header(kinds []schema.GroupVersionKind) header {
	h := header{Version: Version, TakenAt: s.TakenAt, Cluster: s.Cluster, Served: s.catalog}
	for _, kind := range kinds {
		t := s.tables[kind]
		if len(t.namespaces) == 0 {
			continue
		}
		covered := coverage{APIVersion: kind.GroupVersion().String(), Kind: kind.Kind, Schema: t.schema}
		if !t.covers("") {
			covered.Namespaces = t.namespaces
		}
		h.Covers = append(h.Covers, covered)
	}
	return h
}

func (s *Snapshot) adopt(h *header) error {
	if s.captured && s.Cluster.ID != h.Cluster.ID {
		return fmt.Errorf("it is of cluster %s, and another file of cluster %s; keep each cluster in a folder of its own", h.Cluster.ID, s.Cluster.ID)
	}
	s.Cluster, s.TakenAt, s.catalog, s.captured = h.Cluster, h.TakenAt, h.Served, true
	for _, covered := range h.Covers {
		t := s.table(schema.FromAPIVersionAndKind(covered.APIVersion, covered.Kind))
		t.schema = covered.Schema
		if len(covered.Namespaces) == 0 {
			t.cover("")
		}
		for _, namespace := range covered.Namespaces {
			t.cover(namespace)
		}
	}
	return nil
}

func (e *entry) text() ([]byte, error) {
	if e.scrubbed {
		return e.whole.unpack()
	}
	object, err := e.object(e.kind)
	if err != nil {
		return nil, err
	}
	return json.Marshal(scrub(object.Object))
}
