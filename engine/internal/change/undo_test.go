package change_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"k8s.io/apimachinery/pkg/runtime"
	"pgregory.net/rapid"

	"github.com/runbook/runbook/engine/internal/change"
)

// anyObject draws from so few keys and values that two objects overlap.
func anyObject(depth int) *rapid.Generator[object] {
	word := rapid.SampledFrom([]any{"a", "b", "c"})
	values := []*rapid.Generator[any]{rapid.SampledFrom([]any{"", "a", false, int64(0), int64(1<<62 + 1), 0.5}), rapid.SliceOfN(word, 0, 4).AsAny()}
	if depth > 0 {
		inner := anyObject(depth - 1)
		entry := rapid.Custom(func(t *rapid.T) any {
			fields := inner.Draw(t, "entry")
			fields["name"], fields["key"] = word.Draw(t, "name"), word.Draw(t, "key")
			return fields
		})
		values = append(values, inner.AsAny(), rapid.SliceOfN(entry, 0, 3).AsAny())
	}
	return rapid.MapOfN(rapid.SampledFrom([]string{"a.b", "taints", "finalizers"}), rapid.OneOf(values...), 0, 3)
}

// journalled returns the fields as a later process reads them.
func journalled(t *rapid.T, fields []change.Field) (read []change.Field) {
	data, err := json.Marshal(fields)
	if err == nil {
		err = json.Unmarshal(data, &read)
	}
	if err != nil {
		t.Fatal(err)
	}
	return read
}

func TestUndoInvertsAnyDiff(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		before, live := anyObject(2).Draw(t, "before"), anyObject(2).Draw(t, "after")
		fields := journalled(t, change.Diff(before, live))
		for _, pass := range []string{"undo", "undo again"} {
			conflicts := change.Undo(live, fields)
			if diff := cmp.Diff(before, live); diff != "" || conflicts != nil {
				t.Fatalf("%s of %s: conflicts %s\n%s", pass, show(fields), show(conflicts), diff)
			}
		}
	})
}

// An edit sets or removes one field, as a step or a controller does.
type edit struct {
	path  change.Path
	value any
}

func (e edit) apply(to object) []change.Field {
	before := runtime.DeepCopyJSON(to)
	e.path.Set(to, runtime.DeepCopyJSONValue(e.value))
	if e.value == nil {
		change.Prune(to, e.path, 1) // as the API server does
	}
	return change.Diff(before, runtime.DeepCopyJSON(to))
}

// edits draws edits of the labels, taints, tolerations and variables with these keys.
func edits(keys ...string) *rapid.Generator[edit] {
	return rapid.Custom(func(t *rapid.T) edit {
		key, value := rapid.SampledFrom(keys).Draw(t, "key"), rapid.SampledFrom([]string{"", "u", "v"}).Draw(t, "value")
		entry := func(fields object, keys ...string) edit {
			return edit{append(change.Keys(keys...), change.Segment{Name: change.Identity(keys[len(keys)-1], fields), Entry: true}), fields}
		}
		e := rapid.SampledFrom([]edit{
			{change.Keys("metadata", "labels", key), value},
			entry(object{"key": key, "value": value, "effect": "NoSchedule"}, "spec", "taints"),
			entry(object{"key": key, "value": value}, "spec", "plugin", "tolerations"),
			entry(object{"name": key, "value": value}, "spec", "env"),
		}).Draw(t, "edit")
		if rapid.Bool().Draw(t, "remove") {
			e.value = nil
		}
		return e
	})
}

var inAnyOrder = cmpopts.SortSlices(func(a, b any) bool { return fmt.Sprint(a) < fmt.Sprint(b) })

// withoutEmpties drops empty maps and lists. Whether one is left depends on who
// took the last entry out.
func withoutEmpties(fields object) object {
	for key, value := range fields {
		if inner, isMap := value.(object); isMap {
			withoutEmpties(inner)
		}
		change.Prune(fields, change.Keys(key, ""), 1)
	}
	return fields
}

func TestUndoLeavesOnlyTheOtherWritersEdits(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		live := object{}
		for _, e := range rapid.SliceOfN(edits("a", "b", "x", "y"), 0, 12).Draw(t, "start") {
			e.apply(live)
		}
		want := runtime.DeepCopyJSON(live)
		otherWriter := func() {
			for _, e := range rapid.SliceOfN(edits("x", "y"), 0, 2).Draw(t, "theirs") {
				e.apply(live)
				e.apply(want)
			}
		}
		var journal [][]change.Field
		for _, e := range rapid.SliceOfN(edits("a", "b"), 1, 8).Draw(t, "ours") {
			journal = append(journal, journalled(t, e.apply(live)))
			otherWriter()
		}
		for _, fields := range slices.Backward(journal) {
			if conflicts := change.Undo(live, fields); conflicts != nil {
				t.Fatalf("conflicts: %s", show(conflicts))
			}
			otherWriter()
		}
		if diff := cmp.Diff(withoutEmpties(want), withoutEmpties(live), inAnyOrder); diff != "" {
			t.Fatal(diff)
		}
	})
}

func TestManyEditsAreUndoneInTurnOrComposed(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		live := object{}
		for _, e := range rapid.SliceOfN(edits("a", "b", "c"), 0, 8).Draw(t, "start") {
			e.apply(live)
		}
		want := runtime.DeepCopyJSON(live)
		var journal [][]change.Field
		var net []change.Field
		for _, e := range rapid.SliceOfN(edits("a", "b", "c"), 1, 8).Draw(t, "ours") {
			fields := e.apply(live)
			journal, net = append(journal, fields), change.Compose(net, fields)
		}
		atOnce := runtime.DeepCopyJSON(live)
		for _, fields := range slices.Backward(journal) {
			change.Undo(live, fields)
		}
		if diff := cmp.Diff(want, live); diff != "" {
			t.Fatalf("undone in turn:\n%s", diff)
		}
		// The net effect has no field for an entry or a map that came and went.
		conflicts := change.Undo(atOnce, net)
		if diff := cmp.Diff(withoutEmpties(want), withoutEmpties(atOnce), inAnyOrder); diff != "" || conflicts != nil {
			t.Fatalf("undone as %s: conflicts %s\n%s", show(net), show(conflicts), diff)
		}
	})
}
