package change_test

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/runtime"
	"pgregory.net/rapid"
	"sigs.k8s.io/yaml"

	"github.com/runbook/runbook/engine/internal/change"
)

var config = change.Keys("data", "config.yaml")

func configMap(text string) object { return object{"data": object{"config.yaml": text}} }

func textOf(configMap object) string {
	text, _ := config.Get(configMap).(string)
	return text
}

// parsed goes by Kubernetes's own parser, and not by the one under test.
func parsed(t rapid.TB, text string) object {
	settings := object{}
	if err := yaml.UnmarshalStrict([]byte(text), &settings); err != nil {
		t.Fatalf("%v in\n%s", err, text)
	}
	if settings == nil {
		return object{}
	}
	return settings
}

// editDocument does what a step does, and returns the fields that it would record.
func editDocument(t rapid.TB, live object, edits ...edit) []change.Field {
	before := runtime.DeepCopyJSON(live)
	err := change.EditDocument(live, config, func(settings object) error {
		setAll(settings, edits)
		return nil
	})
	if err != nil {
		t.Fatalf("%v in\n%s", err, textOf(live))
	}
	return change.MarkDocuments(change.Diff(before, live), []change.Path{config})
}

func setAll(settings object, edits []edit) {
	for _, e := range edits {
		e.path.Set(settings, runtime.DeepCopyJSONValue(e.value))
	}
}

// anySetting draws an edit of a key that starts with its writer's name.
func anySetting(writer string) *rapid.Generator[edit] {
	return rapid.Custom(func(t *rapid.T) edit {
		component := rapid.SampledFrom([]string{"prometheus", "alertmanager", "querier"}).Draw(t, "component")
		key := writer + rapid.SampledFrom([]string{"-a", ".example.com/b"}).Draw(t, "key")
		value := rapid.SampledFrom([]any{"", "yes", "1.10", "a: b #c", "two\n# lines\n", true, 3.0, nil}).Draw(t, "value")
		switch rapid.IntRange(0, 2).Draw(t, "where") {
		case 0:
			return edit{path: change.Keys(component, key), value: value}
		case 1:
			return edit{path: change.Keys(component, "nodeSelector", key), value: value}
		}
		entry := change.Segment{Name: key + ":", Entry: true}
		if value != nil {
			value = object{"key": key, "operator": "Exists"}
		}
		return edit{path: append(change.Keys(component, "tolerations"), entry), value: value}
	})
}

// typed writes settings as a person might: in any order and indent, with comments, blank lines and braces.
func typed(t *rapid.T, settings object, author string) string {
	step := strings.Repeat(" ", rapid.SampledFrom([]int{2, 4}).Draw(t, "indent"))
	var b strings.Builder
	comment := func() string { return fmt.Sprintf("# %s %d.", author, b.Len()) }
	var write func(fields object, indent string)
	write = func(fields object, indent string) {
		for _, key := range rapid.Permutation(slices.Sorted(maps.Keys(fields))).Draw(t, "order") {
			b.WriteString(rapid.SampledFrom([]string{"", "", "\n", indent + comment() + "\n"}).Draw(t, "above"))
			end := rapid.SampledFrom([]string{"", "", "  " + comment()}).Draw(t, "beside") + "\n"
			inner, _ := fields[key].(object)
			list, _ := fields[key].([]any)
			if len(inner)+len(list) == 0 || rapid.IntRange(0, 3).Draw(t, "braces") == 0 {
				b.WriteString(indent + key + ": " + change.Show(fields[key]) + end)
				continue
			}
			b.WriteString(indent + key + ":" + end)
			write(inner, indent+step)
			dash := indent + rapid.SampledFrom([]string{"", step}).Draw(t, "dash")
			for _, item := range list {
				fmt.Fprintf(&b, "%s- key: %s\n%[1]s  operator: Exists\n", dash, item.(object)["key"])
			}
		}
	}
	write(settings, "")
	text := b.String()
	if rapid.Bool().Draw(t, "no last line end") {
		text = strings.TrimSuffix(text, "\n")
	}
	return strings.ReplaceAll(text, "\n", rapid.SampledFrom([]string{"\n", "\r\n"}).Draw(t, "line end"))
}

func anyDocument(t *rapid.T) string {
	settings := object{}
	setAll(settings, rapid.SliceOfN(rapid.OneOf(anySetting("run"), anySetting("other")), 0, 8).Draw(t, "start"))
	return typed(t, settings, "first")
}

var comments = regexp.MustCompile(`# \w+ \d+\.`)

func keepsComments(t *rapid.T, before, after string) {
	if diff := cmp.Diff(comments.FindAllString(before, -1), comments.FindAllString(after, -1)); diff != "" {
		t.Fatalf("the comments differ: %s\n%s\n--- became\n%s", diff, before, after)
	}
}

// leaves leaves out the order of lists, and maps and lists that hold nothing.
func leaves(settings object) map[string]any {
	all := map[string]any{}
	for _, f := range change.Diff(nil, settings) {
		if shown := change.Show(f.After); shown != "{}" && shown != "[]" {
			all[f.Path.String()] = f.After
		}
	}
	return all
}

func TestUndoOfADocumentGivesTheSameBytes(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		start := anyDocument(t)
		live, want := configMap(start), parsed(t, start)
		edits := rapid.SliceOfN(anySetting("run"), 1, 4).Draw(t, "edits")
		fields := journalled(t, editDocument(t, live, edits...))

		setAll(want, edits)
		if diff := cmp.Diff(want, parsed(t, textOf(live))); diff != "" {
			t.Fatalf("the settings differ: %s\n%s", diff, textOf(live))
		}
		keepsComments(t, start, textOf(live))

		conflicts := change.Undo(live, fields)
		if conflicts != nil || textOf(live) != start {
			t.Fatalf("conflicts %s\n%s", show(conflicts), cmp.Diff(start, textOf(live)))
		}
	})
}

func TestUndoOfADocumentLeavesOnlyTheOtherEdit(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		live := configMap(anyDocument(t))
		want := parsed(t, textOf(live))
		var steps [][]change.Field
		var net []change.Field
		for range rapid.IntRange(1, 3).Draw(t, "steps") {
			fields := journalled(t, editDocument(t, live, rapid.SliceOfN(anySetting("run"), 1, 3).Draw(t, "ours")...))
			steps, net = append(steps, fields), change.Compose(net, fields)

			theirs, settings := rapid.SliceOfN(anySetting("other"), 0, 3).Draw(t, "theirs"), parsed(t, textOf(live))
			setAll(want, theirs)
			setAll(settings, theirs)
			live = configMap(typed(t, settings, "other"))
		}
		edited := textOf(live)

		for _, fields := range slices.Backward(steps) {
			before := runtime.DeepCopyJSON(live)
			if conflicts := change.Undo(live, fields); conflicts != nil {
				t.Fatalf("conflicts %s in\n%s", show(conflicts), textOf(live))
			}
			net = change.Compose(net, change.MarkDocuments(change.Diff(before, live), change.Documents(fields)))
		}

		if diff := cmp.Diff(leaves(want), leaves(parsed(t, textOf(live)))); diff != "" {
			t.Fatalf("the settings differ: %s\n%s", diff, textOf(live))
		}
		if len(steps) == 1 && steps[0] != nil && edited != steps[0][0].After {
			keepsComments(t, edited, textOf(live))
		}
		for _, f := range net {
			if !f.IsUndone(config.Get(live)) {
				t.Fatalf("the ledger would report %s as left in\n%s", show(change.Parts(net)), textOf(live))
			}
		}
	})
}

func TestUndoOfADocumentLeavesWhatOthersHaveChanged(t *testing.T) {
	role, zone := change.Keys("a", "role"), change.Keys("a", "zone")
	for name, c := range map[string]struct{ since, want, conflict string }{
		"one of the run's settings": {"a:\n  role: theirs\n  zone: z\n", "a:\n  role: theirs\n", `data["config.yaml"].a.role`},
		"broken YAML":               {"a: [\n", "a: [\n", `data["config.yaml"]`},
		"an alias of the run's":     {"a: &a\n  role: infra\n  zone: z\nb: *a\n", "a: &a\n  role: infra\n  zone: z\nb: *a\n", `data["config.yaml"]`},
	} {
		fields := editDocument(t, object{}, edit{path: role, value: "infra"}, edit{path: zone, value: "z"})
		live := configMap(c.since)
		conflicts := change.Undo(live, fields)
		if textOf(live) != c.want || len(conflicts) != 1 || conflicts[0].Path.String() != c.conflict || fields[0].IsUndone(config.Get(live)) {
			t.Errorf("%s: got %q with the conflicts %s", name, textOf(live), show(conflicts))
		}
	}
}
