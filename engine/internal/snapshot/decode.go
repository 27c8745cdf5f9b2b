package snapshot

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"runtime"
	"strings"
	"sync/atomic"

	fastjson "github.com/segmentio/encoding/json"
	"golang.org/x/sync/errgroup"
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
	// Its text is packed meanwhile.
	kindless *piece
	text     packed
	err      error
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
				t.as.err = d.piece(t.piece, t.in, t.as)
				t.release()
				if t.as.err != nil {
					return t.as.err
				}
			}
			return nil
		})
	}

	documents := []*document{{}}
	count := 0
	splitErr := split(text, func(p piece) error {
		count++
		if count > MaxItems {
			return errItems
		}
		in, as := documents[len(documents)-1], &item{line: p.line}
		in.items = append(in.items, as)
		if p.isItem {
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
				return nil, placed(it.err, it.line, it.number)
			}
		}
	}
	if splitErr != nil {
		return nil, placed(splitErr, 0, 0)
	}
	for _, in := range documents {
		if err := d.settleKinds(in); err != nil {
			return nil, err
		}
	}
	return documents, nil
}

func (d *decoder) piece(p piece, in *document, as *item) error {
	text, err := p.toJSON(&d.expanded)
	if err != nil || string(text) == "null" {
		return err
	}
	head, err := peek(text)
	switch {
	case err != nil:
		return err
	case p.isItem && head.Kind == "":
		waiting := p
		waiting.text, as.kindless, as.text = nil, &waiting, pack(p.text)
		return nil
	case !p.isItem && head.Kind == "List" && head.Snapshot != nil:
		if in.header, err = parseHeader(head.Snapshot); err != nil {
			return err
		}
	case !p.isItem && head.isList():
		in.itemKind = head.itemKind()
	}
	as.entries, err = d.entries(origin{piece: p}, text, head, schema.GroupVersionKind{})
	return err
}

// An envelope is what says how to read the rest of a value.
type envelope struct {
	APIVersion, Kind string
	Metadata         struct{ Name any }
	Items            []json.RawMessage
	Snapshot         json.RawMessage
}

// A foreignError is a value that does not claim to be a Kubernetes object.
type foreignError string

func (e foreignError) Error() string { return string(e) }

func peek(text []byte) (envelope, error) {
	var head envelope
	if fastjson.Unmarshal(only(text, "apiVersion", "kind", "metadata", "items", "snapshot"), &head) != nil {
		return head, foreignError("this is not a Kubernetes object; give kubectl get the flag -o yaml or -o json")
	}
	return head, nil
}

func (h envelope) isList() bool { return strings.HasSuffix(h.Kind, "List") && h.Metadata.Name == nil }

func (h envelope) itemKind() schema.GroupVersionKind {
	return schema.FromAPIVersionAndKind(h.APIVersion, strings.TrimSuffix(h.Kind, "List"))
}

// entries decodes an object, which is of the given kind unless it names one, or
// a list that was not split.
func (d *decoder) entries(from origin, text []byte, head envelope, kind schema.GroupVersionKind) ([]*entry, error) {
	if head.isList() {
		return d.listed(from, head)
	}
	if head.Kind != "" {
		kind = schema.FromAPIVersionAndKind(head.APIVersion, head.Kind)
	}
	const untyped = "the object lacks apiVersion or kind; add them, or save the output of `kubectl get -o yaml` again"
	switch {
	case kind.Kind != "" && kind.Version != "":
	case head.APIVersion == "" && head.Metadata.Name == nil:
		return nil, foreignError(untyped)
	default:
		return nil, errors.New(untyped)
	}
	if kind == cluster.Secrets.GVK() {
		return nil, nil
	}
	e, err := checkedEntry(kind, text)
	if err != nil {
		e, err = from.reread(kind, err)
	}
	if err != nil {
		return nil, err
	}
	d.pods.Share(e.Object)
	return []*entry{e}, nil
}

func (d *decoder) listed(from origin, list envelope) ([]*entry, error) {
	var all []*entry
	itemAt := from.items()
	for i, text := range list.Items {
		var entries []*entry
		head, err := peek(text)
		if err == nil {
			entries, err = d.entries(itemAt(i), text, head, list.itemKind())
		}
		if err != nil {
			return nil, itemAt(i).place(fmt.Errorf("item %d: %w", i+1, err))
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
		var err error
		if it.entries, err = d.settle(it, in.itemKind); err != nil {
			return nil, placed(err, it.line, it.number)
		}
		it.kindless, it.text = nil, packed{}
		return it, nil
	})
	return err
}

func (d *decoder) settle(it *item, kind schema.GroupVersionKind) (_ []*entry, err error) {
	p := *it.kindless
	if p.text, err = it.text.unpack(); err != nil {
		return nil, err
	}
	text, err := p.toJSON(new(atomic.Int64)) // its aliases have been counted
	if err != nil {
		return nil, err
	}
	head, err := peek(text)
	if err != nil {
		return nil, err
	}
	return d.entries(origin{piece: p}, text, head, kind)
}
