package snapshot

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"runtime"
	"strings"
	"sync/atomic"

	"golang.org/x/sync/errgroup"
	"gopkg.in/yaml.v3"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/runbook/runbook/engine/internal/cluster"
)

// A document is one top-level value of a file, decoded.
type document struct {
	header *header
	// itemKind is set for a typed list, such as a PodList.
	itemKind schema.GroupVersionKind
	items    []*item
}

// An item is what one piece gave.
type item struct {
	// number counts a List's items from 1, and is 0 for the document itself.
	number, line int
	entries      []*entry
	// kindless waits for its list's kind, which kubectl writes after the items.
	kindless packed
	err      error
}

// placed says where in the file err is.
func (it *item) placed(err error) error {
	switch {
	case strings.HasPrefix(err.Error(), "line "):
		return err
	case it.line > 0 && it.number > 0:
		return fmt.Errorf("line %d, item %d: %w", it.line, it.number, err)
	case it.line > 0:
		return fmt.Errorf("line %d: %w", it.line, err)
	case it.number > 0:
		return fmt.Errorf("item %d: %w", it.number, err)
	}
	return err
}

// A decoder decodes the pieces of one file.
type decoder struct {
	expanded atomic.Int64
	pods     cluster.Siblings
}

// decode reads a file on all cores, and fails with its first error.
func decode(text *bufio.Reader, split splitter) ([]*document, error) {
	type task struct {
		piece
		in *document
		as *item
	}
	var d decoder
	tasks := make(chan task, 256)
	workers, ctx := errgroup.WithContext(context.Background())
	for range runtime.GOMAXPROCS(0) {
		workers.Go(func() error {
			for t := range tasks {
				if t.as.err = d.piece(t.piece, t.in, t.as); t.as.err != nil {
					return t.as.err
				}
			}
			return nil
		})
	}

	documents := []*document{{}}
	splitErr := split(text, func(p piece) error {
		in, as := documents[len(documents)-1], &item{line: p.line}
		if in.items = append(in.items, as); p.isItem {
			as.number = len(in.items)
		} else {
			documents = append(documents, &document{})
		}
		select {
		case tasks <- task{p, in, as}:
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	})
	close(tasks)
	_ = workers.Wait() // the items have the errors, in the file's order

	for _, in := range documents {
		for _, it := range in.items {
			if it.err != nil {
				return nil, it.placed(it.err)
			}
		}
	}
	if splitErr != nil {
		return nil, splitErr
	}
	for _, in := range documents {
		if err := d.settleKinds(in); err != nil {
			return nil, err
		}
	}
	return documents, nil
}

func (d *decoder) piece(p piece, in *document, as *item) error {
	text, err := d.toJSON(p)
	if err != nil || string(text) == "null" {
		return err
	}
	head, err := peek(text)
	switch {
	case err != nil:
		return err
	case p.isItem && head.Kind == "":
		as.kindless = pack(text)
		return nil
	case !p.isItem && head.Kind == "List" && head.Snapshot != nil:
		if in.header, err = parseHeader(head.Snapshot); err != nil {
			return err
		}
	case !p.isItem && head.isList():
		in.itemKind = head.itemKind()
	}
	as.entries, err = d.entries(text, head, schema.GroupVersionKind{})
	return err
}

func (d *decoder) toJSON(p piece) ([]byte, error) {
	if p.json != nil {
		var compact bytes.Buffer
		if err := json.Compact(&compact, p.json); err != nil {
			return nil, err
		}
		if depth(compact.Bytes()) > maxDepth {
			return nil, fmt.Errorf("values nest more than %d deep, which no Kubernetes object does; remove them", maxDepth)
		}
		return compact.Bytes(), nil
	}
	node := p.node
	if node == nil {
		node = &yaml.Node{}
		if err := yaml.Unmarshal(p.yaml, node); err != nil {
			return nil, yamlError(err, p.line)
		}
		if p.isItem {
			node = node.Content[0].Content[0]
		}
	}
	return (&converter{start: p.line, expanded: &d.expanded}).toJSON(node)
}

// depth returns how deep valid JSON nests.
func depth(text []byte) int {
	deepest, level, quoted := 0, 0, false
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '\\':
			i++
		case c == '"':
			quoted = !quoted
		case !quoted && (c == '{' || c == '['):
			level++
			deepest = max(deepest, level)
		case !quoted && (c == '}' || c == ']'):
			level--
		}
	}
	return deepest
}

// An envelope is what says how to read the rest of a value.
type envelope struct {
	APIVersion, Kind string
	Metadata         struct{ Name any }
	Items            []json.RawMessage
	Snapshot         json.RawMessage
}

func peek(text []byte) (envelope, error) {
	var head envelope
	if json.Unmarshal(text, &head) != nil {
		return head, errors.New("this is not a Kubernetes object; give kubectl get the flag -o yaml or -o json")
	}
	return head, nil
}

func (h envelope) isList() bool { return strings.HasSuffix(h.Kind, "List") && h.Metadata.Name == nil }

func (h envelope) itemKind() schema.GroupVersionKind {
	return schema.FromAPIVersionAndKind(h.APIVersion, strings.TrimSuffix(h.Kind, "List"))
}

// entries decodes an object, which is of the given kind unless it names one, or
// a list that was not split.
func (d *decoder) entries(text []byte, head envelope, kind schema.GroupVersionKind) ([]*entry, error) {
	if head.isList() {
		return d.listed(head)
	}
	if head.Kind != "" {
		kind = schema.FromAPIVersionAndKind(head.APIVersion, head.Kind)
	}
	if kind.Kind == "" || kind.Version == "" {
		return nil, errors.New("the object lacks apiVersion or kind; add them, or save the output of `kubectl get -o yaml` again")
	}
	if kind == cluster.Secrets.GVK() {
		return nil, nil
	}
	e, err := newEntry(kind, text)
	if err != nil {
		// JSON too may have numbers and booleans where text belongs.
		if mended, yamlErr := d.toJSON(piece{yaml: text}); yamlErr == nil {
			e, err = newEntry(kind, mended)
		}
	}
	if err != nil {
		return nil, err
	}
	d.pods.Share(e.Object)
	return []*entry{e}, nil
}

func (d *decoder) listed(list envelope) ([]*entry, error) {
	var all []*entry
	for i, text := range list.Items {
		var entries []*entry
		head, err := peek(text)
		if err == nil {
			entries, err = d.entries(text, head, list.itemKind())
		}
		if err != nil {
			return nil, fmt.Errorf("item %d: %w", i+1, err)
		}
		all = append(all, entries...)
	}
	return all, nil
}

// settleKinds decodes the items that had to wait for their list's kind.
func (d *decoder) settleKinds(in *document) error {
	_, err := convertAll(context.Background(), in.items, func(it *item) (*item, error) {
		if it.kindless == nil {
			return it, nil
		}
		text, err := it.kindless.unpack()
		if it.kindless = nil; err == nil {
			it.entries, err = d.entries(text, envelope{}, in.itemKind)
		}
		if err != nil {
			return nil, it.placed(err)
		}
		return it, nil
	})
	return err
}
