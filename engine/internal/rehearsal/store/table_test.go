package store

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/runbook/runbook/engine/internal/cluster"
)

func TestTheIndexesFindWhatAScanFinds(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	oneOf := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	pods, held := &table{byNamespace: map[string]*section{}}, map[name]metav1.Object{}
	for range 5000 {
		n := name{Namespace: "shop", Name: fmt.Sprint("pod-", random.IntN(12))}
		held[n] = &corev1.Pod{ObjectMeta: metav1.ObjectMeta{
			Namespace: n.Namespace, Name: n.Name, Labels: map[string]string{oneOf("app", "tier"): oneOf("a", ""), oneOf("tier", "zone"): oneOf("a", "b")},
			OwnerReferences: []metav1.OwnerReference{{UID: types.UID(oneOf("x", "y")), Controller: new(random.IntN(4) > 0)}},
		}}
		if random.IntN(4) == 0 {
			held[n] = nil
		}
		pods.put(n, held[n])

		q := cluster.Query{Name: oneOf("", "", "", "pod-1"), Controller: types.UID(oneOf("", "", "x"))}
		if text := oneOf("", "app=a", "app=", "app==a,tier=b", "tier!=a", "tier in (a,b),!zone"); text != "" {
			q.Selector, _ = labels.Parse(text)
		}
		var want []metav1.Object
		for _, pod := range held {
			if pod != nil && q.Matches(pod, "") {
				want = append(want, pod)
			}
		}
		cluster.Sort(want)
		if got := pods.byNamespace["shop"].find(q); !slices.Equal(got, want) {
			t.Fatalf("%v finds %d pods; want %d, in order", q, len(got), len(want))
		}
	}
}
