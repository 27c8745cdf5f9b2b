package placement

import (
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/runtime"

	"github.com/runbook/runbook/engine/internal/change"
)

// ruleLists are the lists of a node selector term; all their rules must hold.
var ruleLists = []string{"matchExpressions", "matchFields"}

// sameEntry compares tolerations by identity, since one has several spellings.
func sameEntry(list string, a, b any) bool {
	if list == "tolerations" {
		return change.Identity(list, a) == change.Identity(list, b)
	}
	return change.Equal(a, b)
}

// addEntries appends what is missing. A spread constraint takes the place of
// the one with its key, as there can only be one.
func addEntries(list string, existing, added []any) []any {
	entries := slices.Clone(existing)
	for _, entry := range added {
		if slices.ContainsFunc(entries, func(e any) bool { return sameEntry(list, e, entry) }) {
			continue
		}
		identity := change.Identity(list, entry)
		if i := slices.IndexFunc(entries, func(e any) bool { return identity != "" && change.Identity(list, e) == identity }); i >= 0 {
			entries[i] = entry
		} else {
			entries = append(entries, entry)
		}
	}
	return entries
}

func without(list string, existing, removed []any) []any {
	return slices.DeleteFunc(slices.Clone(existing), func(e any) bool {
		return slices.ContainsFunc(removed, func(r any) bool { return sameEntry(list, e, r) })
	})
}

// conjoin ANDs two lists of alternative terms: each existing term is combined
// with each added one, unless it already holds one of them.
func conjoin(existing, added []any) []any {
	if len(existing) == 0 {
		return added
	}
	var terms []any
	for _, term := range existing {
		var combined []any
		for _, other := range added {
			combined = append(combined, editRules(term, other, addEntries))
		}
		if slices.ContainsFunc(combined, func(c any) bool { return change.Equal(c, term) }) {
			combined = []any{term}
		}
		terms = append(terms, combined...)
	}
	return runtime.DeepCopyJSONValue(terms).([]any)
}

// withoutRules takes the removed terms' rules out of each term that holds them
// all. A term that is left empty goes, since it would match no node.
func withoutRules(existing, removed []any) []any {
	var terms []any
	for _, term := range existing {
		whole := term
		for _, other := range removed {
			if change.Equal(editRules(whole, other, addEntries), whole) {
				term = editRules(term, other, without)
			}
		}
		if !change.Equal(term, map[string]any{}) {
			terms = addEntries("", terms, []any{term})
		}
	}
	return terms
}

func editRules(term, other any, edit func(list string, existing, given []any) []any) any {
	fields, _ := term.(map[string]any)
	given, _ := other.(map[string]any)
	edited := maps.Collect(maps.All(fields))
	for _, list := range ruleLists {
		existing, _ := fields[list].([]any)
		rules, _ := given[list].([]any)
		if len(rules) == 0 {
			continue
		}
		edited[list] = edit(list, existing, rules)
		if len(edited[list].([]any)) == 0 {
			delete(edited, list)
		}
	}
	return edited
}
