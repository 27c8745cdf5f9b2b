package step

import (
	"fmt"
	"strings"

	"github.com/runbook/runbook/engine/internal/change"
	"github.com/runbook/runbook/engine/internal/cluster"
	"github.com/runbook/runbook/engine/internal/effect"
	"github.com/runbook/runbook/engine/internal/spec"
)

// Embedding lets a step edit the YAML inside a string, in place of the object itself.
type Embedding struct {
	Document change.Path `json:"document" doc:"A string field that holds YAML, such as data[\"config.yaml\"]. The step edits that YAML, and keeps its comments, order and other settings."`
}

// validateDocument catches a ConfigMap's key that was written without its brackets.
func (e Embedding) validateDocument() error {
	if len(e.Document) > 2 && e.Document[0].Name == "data" {
		key := strings.Join(e.Document[1:].Names(), ".")
		return spec.Faultf("document", "a key with a dot needs brackets; write %s", change.Keys("data", key))
	}
	return nil
}

// refuseSecrets fails for a Secret, whose data is encoded, and whose settings would show in plans.
func (e Embedding) refuseSecrets(objects []found) error {
	for _, object := range objects {
		if e.Document != nil && object.ref.Resource == cluster.Secrets {
			return fmt.Errorf("%s: document cannot edit a Secret's data; patch the whole value instead", object.ref)
		}
	}
	return nil
}

// settings returns what the step edits of an object: its document, or else all of it.
func (e Embedding) settings(object map[string]any) map[string]any {
	if e.Document == nil {
		return object
	}
	settings, _ := change.ReadDocument(object, e.Document) // the edit itself reports a failure
	return settings
}

// embed turns an edit of settings into one of the object that has them.
func (e Embedding) embed(edit effect.Edit) effect.Edit {
	if e.Document == nil {
		return edit
	}
	mutate := edit.Mutate
	edit.Documents = []change.Path{e.Document}
	edit.Mutate = func(object map[string]any) error { return change.EditDocument(object, e.Document, mutate) }
	return edit
}
