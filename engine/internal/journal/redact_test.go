package journal

import (
	"encoding/base64"
	"encoding/json"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"pgregory.net/rapid"

	"github.com/runbook/runbook/engine/internal/change"
	"github.com/runbook/runbook/engine/internal/cluster"
)

const marker = "hunter2-marker"

func knowing(values ...any) *Secrets {
	s := &Secrets{}
	s.Add(values)
	return s
}

// neverMasked names the text that cannot come from a secret, or that says who did
// what where. All other text in a record must be masked, that of a new field too.
var neverMasked = []string{
	"Record.RunID", "Record.StepKey", "Record.Sealed", "Record.Prev",
	"Actor.Action", "Actor.User", "Actor.Groups", "Actor.Host", "Actor.Tool", "Actor.Allowed", "Actor.LockNamespace",
	"Record.Claim", "Plan.Claim", // a run claims the whole cluster rather than name a secret
	"Question.Step", "Question.Token", "Intervention.Step", "Intervention.User", "Intervention.Groups", "Intervention.Host",
	"Review.PlanID", "Review.PlannedBy", "Review.Digest", "Review.Author", "Signoff.Signer", "Signoff.Key", "Signoff.Plan", "Signoff.Login",
	"Start.Runbook", "Start.Digest", "Start.Root", "Start.Cluster", "Start.Window", "Start.RollbackReserve", "Start.Settle", "Start.StepTimeout",
	"Step.Key", "Step.Kind", "Step.Timeout", "Change.Step", "Change.ResourceVersion", "Release.Digest", "Eviction.Step", "Eviction.After",
	"Finding.Step", "Move.ToSet", "Plan.SecretDigest", "Ref.Resource", "Access.Verb", "Access.Group", "Access.Resource",
	"Step.UndoneBy", "Step.Loops", "Action.Step", "Action.Kind", "Barrier.Step", "Leftover.Step", "Care.Pause",
}

// fill puts the marker into every string below value. Named string types are
// enumerations and UIDs.
func fill(value reflect.Value) {
	switch kind := value.Kind(); {
	case value.Type() == reflect.TypeFor[json.RawMessage]():
		value.SetBytes([]byte(`"` + marker + `"`))
	case value.Type() == reflect.TypeFor[string]():
		value.SetString("a " + marker + ".")
	case kind == reflect.Interface:
		value.Set(reflect.ValueOf(map[string]any{marker: []any{"a " + marker}}))
	case kind == reflect.Pointer:
		value.Set(reflect.New(value.Type().Elem()))
		fill(value.Elem())
	case kind == reflect.Slice:
		value.Set(reflect.MakeSlice(value.Type(), 1, 1))
		fill(value.Index(0))
	case kind == reflect.Map:
		element := reflect.New(value.Type().Elem()).Elem()
		fill(element)
		value.Set(reflect.MakeMap(value.Type()))
		value.SetMapIndex(reflect.ValueOf("key").Convert(value.Type().Key()), element)
	case kind == reflect.Struct:
		for i := range value.NumField() {
			if field := value.Type().Field(i); field.IsExported() && !slices.Contains(neverMasked, value.Type().Name()+"."+field.Name) {
				fill(value.Field(i))
			}
		}
	}
}

func TestEveryTextOfARecordIsMasked(t *testing.T) {
	var record, original Record
	fill(reflect.ValueOf(&record).Elem())
	fill(reflect.ValueOf(&original).Elem())
	var observed Record
	j := appendAll(&Journal{Secrets: knowing(marker), Observe: func(r Record) { observed = r }}, record)
	line := j.Lines()[0]
	if at := strings.Index(string(line.Raw), marker); at >= 0 {
		t.Errorf("the secret follows %s", line.Raw[max(at-120, 0):at])
	}
	if line.Sealed == "" || !reflect.DeepEqual(observed, line.Record) {
		t.Errorf("sealed as %q, and observed as %+v", line.Sealed, observed)
	}
	if diff := cmp.Diff(original, record); diff != "" {
		t.Errorf("masking changed the record itself:\n%s", diff)
	}
}

func TestSomeValuesAreSecretByTheirPlace(t *testing.T) {
	secret, node := cluster.Ref{Resource: cluster.Secrets, Name: "login"}, cluster.Ref{Resource: cluster.Nodes, Name: "a"}
	field := func(before, after any, keys ...string) []change.Field {
		return []change.Field{{Path: change.Keys(keys...), Before: before, After: after}}
	}
	for name, c := range map[string]Change{
		"a Secret's key":       {Object: secret, Fields: field(marker, marker, "data", "password")},
		"a Secret's data":      {Object: secret, Fields: field(nil, map[string]any{"password": marker}, "stringData")},
		"a Secret in a value":  {Object: node, Fields: field(nil, []any{map[string]any{"kind": "Secret", "data": marker}}, "items")},
		"last applied":         {Object: node, Fields: field(marker, nil, "metadata", "annotations", corev1.LastAppliedConfigAnnotation)},
		"last applied, within": {Object: node, Fields: field(map[string]any{corev1.LastAppliedConfigAnnotation: marker}, nil, "metadata", "annotations")},
		"a Helm value":         {Op: Upgrade, Fields: field(marker, "new", "license")},
		"a Helm value, undone": {Op: Upgrade, Undo: true, Fields: field("new", marker, "license")},
	} {
		line := appendAll(&Journal{}, Record{Type: Wrote, Changes: []Change{c}}).Lines()[0]
		if strings.Contains(string(line.Raw), marker) || line.Sealed == "" {
			t.Errorf("%s: %s", name, line.Raw)
		}
	}
}

func TestMask(t *testing.T) {
	s := knowing("1", 987654, "two\nlines", "  padded\n")
	s.AddData(map[string]any{"data": map[string]any{"key": base64.StdEncoding.EncodeToString([]byte("sesame"))}})
	for text, want := range map[string]string{
		"1":                        Masked,
		`step 1 saw "1"`:           "step 1 saw " + Masked,
		"pin 987654":               "pin " + Masked,
		`got "two\nlines"`:         `got "` + Masked + `"`,
		"is padded.":               "is " + Masked + ".",
		"open sesame, or c2VzYW1l": "open " + Masked + ", or " + Masked,
	} {
		if got := s.Mask(text); got != want {
			t.Errorf("%q gives %q, want %q", text, got, want)
		}
	}
}

func TestASecretIsFoundInTheBase64OfALongerText(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		secret := rapid.StringMatching(`[a-z0-9]{8,20}`).Draw(t, "secret")
		text := rapid.String().Draw(t, "before") + secret + rapid.String().Draw(t, "after")
		if encoded := base64.StdEncoding.EncodeToString([]byte(text)); !knowing(secret).Holds(encoded) {
			t.Fatalf("%s goes unmasked", encoded)
		}
	})
}

func TestASecretParameterIsHiddenWhateverItsType(t *testing.T) {
	record, secrets := started(), &Secrets{}
	record.Start.Params = map[string]any{"flag": true, "open": true}
	secrets.AddParam("flag", true)
	if diff := cmp.Diff(map[string]any{"flag": Masked, "open": true}, appendAll(&Journal{Secrets: secrets}, record).Result().Params); diff != "" {
		t.Error(diff)
	}
}

func TestEqualSecretsGetDifferentDigests(t *testing.T) {
	record := wrote(nil, marker)
	record.Time = Now()
	sealed := func() string { return appendAll(&Journal{Secrets: knowing(marker)}, record).Lines()[0].Sealed }
	if first, second := sealed(), sealed(); first == second {
		t.Errorf("both are %q, so a guess could be checked", first)
	}
}
