package snapshot

import (
	"cmp"
	"slices"
	"sort"

	"github.com/runbook/runbook/engine/internal/cluster"
)

// A table holds the objects of one kind.
type table struct {
	// namespaces are those that it covers, sorted; "" stands for all.
	namespaces []string
	schema     *cluster.Schema

	entries []*entry // sorted by namespace and name, once indexed
	byNode  map[string][]*entry
}

func (t *table) covers(namespace string) bool {
	return t != nil && (slices.Contains(t.namespaces, "") || slices.Contains(t.namespaces, namespace))
}

func (t *table) cover(namespace string) {
	if namespace == "" {
		t.namespaces = []string{""}
	} else if !t.covers(namespace) {
		t.namespaces = append(t.namespaces, namespace)
		slices.Sort(t.namespaces)
	}
}

// index must follow any change to the entries. Of two with one name, the later stays.
func (t *table) index() {
	slices.Reverse(t.entries)
	slices.SortStableFunc(t.entries, compareNames)
	t.entries = slices.CompactFunc(t.entries, func(a, b *entry) bool { return compareNames(a, b) == 0 })
	t.byNode = map[string][]*entry{}
	for _, e := range t.entries {
		node := cluster.NodeOf(e.Object)
		t.byNode[node] = append(t.byNode[node], e)
	}
}

func compareNames(a, b *entry) int {
	return cmp.Or(cmp.Compare(a.GetNamespace(), b.GetNamespace()), cmp.Compare(a.GetName(), b.GetName()))
}

// find starts from the narrowest index that fits the query.
func (t *table) find(q cluster.Query) []*entry {
	candidates := t.entries
	if q.Namespace != "" {
		candidates = equalRange(candidates, q.Namespace, (*entry).GetNamespace)
	}
	if q.Name != "" && (q.Namespace != "" || !q.Resource.Namespaced) {
		candidates = equalRange(candidates, q.Name, (*entry).GetName)
	}
	if q.Nodes != nil && q.Namespace == "" {
		candidates = nil
		for _, node := range q.Nodes {
			candidates = append(candidates, t.byNode[node]...)
		}
		slices.SortFunc(candidates, compareNames)
		candidates = slices.Compact(candidates)
	}
	var found []*entry
	for _, e := range candidates {
		if q.Matches(e.Object, cluster.NodeOf(e.Object)) {
			found = append(found, e)
		}
	}
	return found
}

// get returns the entry of that name, or nil.
func (t *table) get(namespace, name string) *entry {
	if t == nil {
		return nil
	}
	if found := equalRange(equalRange(t.entries, namespace, (*entry).GetNamespace), name, (*entry).GetName); len(found) > 0 {
		return found[0]
	}
	return nil
}

// equalRange returns the entries whose key, by which they are sorted, is want.
func equalRange(entries []*entry, want string, key func(*entry) string) []*entry {
	from := sort.Search(len(entries), func(i int) bool { return key(entries[i]) >= want })
	to := sort.Search(len(entries), func(i int) bool { return key(entries[i]) > want })
	return entries[from:to]
}
