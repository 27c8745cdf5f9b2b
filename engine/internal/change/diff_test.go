package change_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/runbook/runbook/engine/internal/change"
)

type object = map[string]any

// read takes the inside of a YAML map.
func read(text string) object {
	fields := object{}
	if err := yaml.Unmarshal([]byte("{"+text+"}"), &fields); err != nil {
		panic(err)
	}
	return fields
}

func show(fields []change.Field) string {
	var parts []string
	for _, f := range fields {
		parts = append(parts, fmt.Sprintf("%s %s>%s", f.Path, change.Show(f.Before), change.Show(f.After)))
	}
	return strings.ReplaceAll(strings.Join(parts, "; "), `"`, "")
}

func TestDiffAndItsUndo(t *testing.T) {
	for name, c := range map[string]struct{ before, after, want string }{
		"an empty value is there":     {``, `a: ""`, `a absent>`},
		"so is false":                 {`a: false`, ``, `a false>absent`},
		"so is an empty map":          {`a: {}`, ``, `a {}>absent`},
		"so is an empty list":         {``, `a: []`, `a absent>[]`},
		"created maps go again":       {`a: {}`, `a: {b: {c: {d: 1}}}`, `a.b.c.d absent>1`},
		"removed maps come back":      {`a: {b: {c: 1}}`, ``, `a.b.c 1>absent`},
		"another shape":               {`a: {b: 1}`, `a: [1]`, `a {b:1}>[1]`},
		"a created list goes again":   {``, `taints: [{key: a, effect: E}]`, `taints[a:E] absent>{effect:E,key:a}`},
		"a list that was empty stays": {`tolerations: []`, `tolerations: [{key: a}]`, `tolerations[a=:] absent>{key:a}`},
		"taints by key and effect": {`taints: [{key: a, effect: E, value: u}]`, `taints: [{key: a, effect: E, value: v}, {key: a, effect: F}]`,
			`taints[a:E] {effect:E,key:a,value:u}>{effect:E,key:a,value:v}; taints[a:F] absent>{effect:F,key:a}`},
		"tolerations by their whole value": {`tolerations: [{key: a, value: u}]`, `tolerations: [{key: a, value: u}, {key: a, value: u, tolerationSeconds: 5}]`,
			`tolerations[a=u: for 5s] absent>{key:a,tolerationSeconds:5,value:u}`},
		"spread constraints by key and action": {`topologySpreadConstraints: [{topologyKey: z, maxSkew: 1}]`, `topologySpreadConstraints: [{topologyKey: z, maxSkew: 2}]`,
			`topologySpreadConstraints[z:] {maxSkew:1,topologyKey:z}>{maxSkew:2,topologyKey:z}`},
		"named entries by field":          {`l: [{name: a, v: 1}, {name: b}]`, `l: [{name: a, v: 2}, {name: b}]`, `l[name=a].v 1>2`},
		"entries return to their places":  {`finalizers: [a, b, c, d]`, `finalizers: [e, b, d]`, `finalizers[a] a>absent; finalizers[c] c>absent; finalizers[e] absent>e`},
		"a repeated entry is removed":     {`finalizers: [a, b, a]`, `finalizers: [b]`, `finalizers[a] a>absent; finalizers[a #2] a>absent`},
		"an entry is repeated":            {`finalizers: [a]`, `finalizers: [a, a, a]`, `finalizers[a #2] absent>a; finalizers[a #3] absent>a`},
		"another order is the whole list": {`finalizers: [a, b]`, `finalizers: [b, a]`, `finalizers [a,b]>[b,a]`},
		"so are entries without identity": {`args: [a]`, `args: [a, b]`, `args [a]>[a,b]`},
	} {
		t.Run(name, func(t *testing.T) {
			live := read(c.after)
			fields := change.Diff(read(c.before), live)
			if got := show(fields); got != c.want {
				t.Errorf("got  %s\nwant %s", got, c.want)
			}
			if conflicts := change.Undo(live, fields); conflicts != nil || !cmp.Equal(live, read(c.before)) {
				t.Errorf("undo left %v, with the conflicts %s", live, show(conflicts))
			}
		})
	}
}

func TestDiffLeavesOutWhatIsNoChange(t *testing.T) {
	before := read(`status: {a: 1}, metadata: {resourceVersion: "1"}, spec: {status: 1, none: null, count: 1}`)
	after := read(`status: {a: 2}, metadata: {resourceVersion: "2", generation: 2,
  annotations: {deprecated.daemonset.template.generation: "2", deployment.kubernetes.io/revision: "2"}}, spec: {status: 2}`)
	change.Keys("spec", "count").Set(after, 1.0)
	if got := show(change.Diff(before, after)); got != "spec.status 1>2" {
		t.Errorf("got %s", got)
	}
}

func TestUndoAfterAnotherWriter(t *testing.T) {
	for name, c := range map[string]struct{ before, after, live, want, conflicts string }{
		"changed since":                      {`a: 1, b: 1`, `a: 2, b: 2`, `a: 3, b: 2`, `a: 3, b: 1`, `a 1>2`},
		"removed since":                      {`a: 1`, `a: 2`, ``, ``, `a 1>2`},
		"already undone":                     {`a: 1`, `a: 2`, `a: 1`, `a: 1`, ``},
		"our map holds their key":            {``, `m: {a: 1}`, `m: {a: 1, b: 1}`, `m: {b: 1}`, ``},
		"they filled our empty map":          {``, `m: {}`, `m: {b: 1}`, `m: {b: 1}`, ``},
		"they respelt our toleration":        {``, `tolerations: [{key: a}]`, `tolerations: [{key: a, operator: Equal}]`, ``, ``},
		"they gave our taint a value":        {``, `taints: [{key: a}]`, `taints: [{key: a, value: v}]`, `taints: [{key: a, value: v}]`, `taints[a:] absent>{key:a}`},
		"they removed the entry":             {`l: [{name: a, v: 1}]`, `l: [{name: a}]`, `l: []`, `l: []`, `l[name=a].v 1>absent`},
		"they put a value where the map was": {`m: {a: 1}`, ``, `m: 1`, `m: 1`, `m.a 1>absent`},
	} {
		t.Run(name, func(t *testing.T) {
			live := read(c.live)
			conflicts := show(change.Undo(live, change.Diff(read(c.before), read(c.after))))
			if conflicts != c.conflicts || !cmp.Equal(live, read(c.want)) {
				t.Errorf("undo left %v, with the conflicts %q", live, conflicts)
			}
		})
	}
}

func TestCompose(t *testing.T) {
	for name, c := range map[string]struct{ a, b, c, want string }{
		"one field twice":              {`a: 1`, `a: 2`, `a: 3`, `a 1>3`},
		"there and back":               {``, `taints: [{key: fence}]`, `taints: [{key: a}]`, `taints[a:] absent>{key:a}`},
		"inside what the first added":  {`l: []`, `l: [{name: a, v: 1}]`, `l: [{name: a, v: 2}]`, `l[name=a] absent>{name:a,v:2}`},
		"around what the first edited": {`l: [{name: a, v: 1}]`, `l: [{name: a, v: 2}]`, `l: []`, `l[name=a] {name:a,v:1}>absent`},
		"into a list that was emptied": {`finalizers: [a]`, ``, `finalizers: [b]`, `finalizers[a] a>absent; finalizers[b] absent>b`},
	} {
		t.Run(name, func(t *testing.T) {
			live := read(c.c)
			net := change.Compose(change.Diff(read(c.a), read(c.b)), change.Diff(read(c.b), live))
			if got := show(net); got != c.want {
				t.Errorf("got  %s\nwant %s", got, c.want)
			}
			if conflicts := change.Undo(live, net); conflicts != nil || !cmp.Equal(live, read(c.a)) {
				t.Errorf("undo left %v, with the conflicts %s", live, show(conflicts))
			}
		})
	}
}

func TestCovers(t *testing.T) {
	for _, c := range []struct {
		stored, sent string
		want         bool
	}{
		{`a: 1, defaulted: 2`, `a: 1`, true},
		{``, `a: ""`, false},
		{``, `a: false`, false},
		{``, `a: 0`, false},
		{``, `a: {}`, false},
		{`a: "2"`, `a: "2.0"`, false},
		{`l: [{a: 1, defaulted: 2}]`, `l: [{a: 1}]`, true},
		{`a: 1`, `a: 2`, false},
		{``, `a: 1`, false},
		{`l: [1, 2]`, `l: [1]`, false},
	} {
		if got := change.Covers(read(c.stored), read(c.sent)); got != c.want {
			t.Errorf("{%s} covers {%s}: got %v", c.stored, c.sent, got)
		}
	}
}
