package step

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	"k8s.io/apimachinery/pkg/runtime"
	kjson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/runbook/runbook/engine/internal/change"
	"github.com/runbook/runbook/engine/internal/cluster"
	"github.com/runbook/runbook/engine/internal/effect"
	"github.com/runbook/runbook/engine/internal/eval"
	"github.com/runbook/runbook/engine/internal/spec"
)

// Patch patches objects.
type Patch struct {
	Target
	Merge     map[string]any `json:"merge" doc:"A JSON merge patch: lists are replaced whole, and null removes."`
	Strategic map[string]any `json:"strategic" doc:"A strategic merge patch, for built-in kinds."`
	JSON      []Operation    `json:"json" doc:"A JSON patch. Adding an entry that its list already has, or removing what is absent, changes nothing."`
	Embedding
	Steering
	Inert bool `json:"inert" doc:"The custom resource's operator changes no workload for this patch, so the run does not wait for it to. Their health is still checked."`
	Order
	Pacing
}

// An Operation is one entry of a JSON patch.
type Operation struct {
	Op    string `json:"op" required:"true" enum:"add,remove,replace,move,copy,test" doc:"What to do."`
	Path  string `json:"path" required:"true" doc:"Where, as a JSON pointer such as /spec/replicas."`
	From  string `json:"from,omitempty" doc:"Where to move or copy from."`
	Value any    `json:"value" doc:"The value to add, replace with or test for."`
}

// Validate checks the pointer.
func (o *Operation) Validate() error {
	if !strings.HasPrefix(o.Path, "/") {
		return spec.Faultf("path", "%q is not a JSON pointer; write it like /spec/replicas", o.Path)
	}
	return nil
}

// Check demands exactly one patch.
func (p *Patch) Check(given spec.Given) error {
	if given("merge", "strategic", "json") != 1 {
		return errors.New("a patch needs exactly one of merge, strategic and json")
	}
	if given("document", "strategic") == 2 {
		return spec.Faultf("strategic", "a document has no kind to say how its lists merge; use merge or json")
	}
	if p.Inert && given("steers") > 0 {
		return spec.Faultf("inert", "inert says that no workload follows the patch, and steers that some do; keep one")
	}
	return p.Target.Check(given)
}

// Validate refuses an order inside a document, which could not be told from the other settings.
func (p *Patch) Validate() error {
	if p.Consumed && p.Document != nil {
		return spec.Faultf("consumed", "consumed and document are both set; keep one")
	}
	return cmp.Or(p.validateDocument(), p.Target.Validate())
}

// Run implements Action.
func (p *Patch) Run(ctx context.Context, r Runner) (Outputs, error) {
	objects, err := p.findToEdit(ctx, r)
	if err != nil {
		return nil, err
	}
	if err := p.refuseSecrets(objects); err != nil {
		return nil, err
	}
	steered, err := p.steered(ctx, r)
	if err != nil {
		return nil, err
	}
	// A JSON patch by index is not idempotent, so what has had it is left alone.
	touched := r.Touched()
	if p.JSON != nil {
		objects = slices.DeleteFunc(objects, func(object found) bool { return slices.Contains(touched, object.ref) })
	}
	edit := p.embed(effect.Edit{Loose: true, Consumed: p.Consumed, Removes: p.removes(), Steers: steered, Inert: p.Inert, Mutate: p.mutate})
	return nil, inBatches(ctx, r, p.Pacing, objects, func(batch []found) error { return r.Do(ctx, effect.Edits(p.edits(batch, edit)...)) })
}

func (p *Patch) removes() []string {
	keys := nullKeys([]any{p.Merge, p.Strategic})
	for _, operation := range p.JSON {
		tokens := operation.tokens()
		if operation.Op == "remove" {
			keys = append(keys, tokens[len(tokens)-1])
		}
	}
	return keys
}

// nullKeys returns the keys that are null, at any depth.
func nullKeys(value any) (keys []string) {
	fields, _ := value.(map[string]any)
	for key, inner := range fields {
		keys = append(keys, nullKeys(inner)...)
		if inner == nil {
			keys = append(keys, key)
		}
	}
	entries, _ := value.([]any)
	for _, entry := range entries {
		keys = append(keys, nullKeys(entry)...)
	}
	return keys
}

func (p *Patch) mutate(object map[string]any) error {
	switch {
	case p.Merge != nil:
		mergePatch(object, p.Merge)
	case p.Strategic != nil:
		return strategicPatch(object, p.Strategic)
	}
	for _, operation := range p.JSON {
		if err := operation.apply(object); err != nil {
			return fmt.Errorf("%s %s: %w", operation.Op, operation.Path, err)
		}
	}
	return nil
}

// mergePatch applies RFC 7386 in place.
func mergePatch(object, patch map[string]any) {
	for key, value := range patch {
		inner, isMap := value.(map[string]any)
		switch existing, wasMap := object[key].(map[string]any); {
		case value == nil:
			delete(object, key)
		case !isMap:
			object[key] = runtime.DeepCopyJSONValue(value)
		case wasMap:
			mergePatch(existing, inner)
		default:
			created := map[string]any{}
			mergePatch(created, inner)
			if len(created) > 0 || len(inner) == 0 {
				object[key] = created
			}
		}
	}
}

func strategicPatch(object, patch map[string]any) error {
	gvk := (&cluster.Object{Object: object}).GroupVersionKind()
	typed, err := scheme.Scheme.New(gvk)
	if err != nil {
		return fmt.Errorf("a %s takes no strategic merge patch, as it is not a built-in kind; use merge or json", gvk.Kind)
	}
	merged, err := strategicpatch.StrategicMergeMapPatch(runtime.DeepCopyJSON(object), runtime.DeepCopyJSON(patch), typed)
	if err != nil {
		return fmt.Errorf("the strategic merge patch does not apply: %w", err)
	}
	clear(object)
	maps.Copy(object, merged)
	return nil
}

func (o Operation) apply(object map[string]any) error {
	if o.isDone(object) {
		return nil
	}
	document, err := json.Marshal(object)
	if err != nil {
		return err
	}
	patch, err := jsonpatch.DecodePatch([]byte("[" + change.Show(o) + "]"))
	if err == nil {
		document, err = patch.Apply(document)
	}
	if err != nil {
		return err
	}
	clear(object)
	return kjson.Unmarshal(document, &object)
}

func (o Operation) tokens() []string {
	tokens := strings.Split(o.Path[1:], "/")
	for i, token := range tokens {
		tokens[i] = strings.NewReplacer("~1", "/", "~0", "~").Replace(token)
	}
	return tokens
}

// isDone reports whether the operation would only repeat itself.
func (o Operation) isDone(object map[string]any) bool {
	if strings.Contains(o.Path, eval.Wildcard) {
		return false
	}
	var parent, at any = nil, object
	for _, token := range o.tokens() {
		parent, at = at, eval.Children(at, token)[0]
	}
	list, inList := parent.([]any)
	if o.Op != "add" || !inList {
		return o.Op == "remove" && at == nil
	}
	// Plain values, such as a command's arguments, can rightly repeat.
	if _, isMap := o.Value.(map[string]any); !isMap {
		return strings.HasSuffix(o.Path, "/-") && len(list) > 0 && change.Equal(list[len(list)-1], o.Value)
	}
	return slices.ContainsFunc(list, func(entry any) bool { return change.Equal(entry, o.Value) })
}
