package schedule

import (
	"fmt"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
)

// The sums, indexes and remembered verdicts must not depend on how a state came about.
func TestChangedStateAnswersLikeAFreshOne(t *testing.T) {
	for seed := range 10 {
		g, s := newGenerator(seed), NewState()
		var pods []*corev1.Pod
		for step := range 100 {
			switch roll := g.IntN(10); {
			case roll < 3:
				s.SetNode(g.node(g.nodeName()))
			case roll < 4:
				s.RemoveNode(g.nodeName())
			case roll < 6 && len(pods) > 0:
				i := g.IntN(len(pods))
				s.RemovePod(pods[i])
				pods = slices.Delete(pods, i, i+1)
			default:
				pod := g.pod(fmt.Sprint("pod-", step))
				pod.Spec.NodeName = g.nodeName()
				s.AddPod(pod)
				pods = append(pods, pod)
			}
			probe := g.pod("probe")
			fit := s.Fit(probe)
			if diff := cmp.Diff(stateOf(s.Nodes(), pods...).Fit(probe).Explain(), fit.Explain()); diff != "" {
				t.Fatalf("seed %d, step %d: %s", seed, step, diff)
			}
			for _, node := range s.Nodes() {
				if reasons := fit.On(node); !slices.Equal(reasons, fit.On(node.DeepCopy())) || fit.Fits(node) != (reasons == nil) {
					t.Fatalf("seed %d, step %d: %s and its copy are judged differently", seed, step, node.Name)
				}
			}
		}
	}
}

// BenchmarkReplacePod removes a pod, finds its nodes and adds it again, among
// 5,000 nodes and 150,000 pods of one namespace, in workloads of 30.
func BenchmarkReplacePod(b *testing.B) {
	const nodes, replicas = 5000, 30
	for _, bc := range []struct {
		name string
		spec func(app string) string
	}{
		{"plain", func(string) string { return "" }},
		{"anti-affinity", func(app string) string { return avoids(appTerm(app, hostname, "")) }},
		{"spread", func(app string) string { return spreads(app, hostname, "") }},
	} {
		b.Run(bc.name, func(b *testing.B) {
			s := NewState()
			var pods []*corev1.Pod
			for i := range nodes {
				s.SetNode(newNode(fmt.Sprint("node-", i), "pool=main"))
				app := fmt.Sprint("app-", i)
				template := newPod(app, "app="+app, join("nodeSelector: {pool: main}", requests("cpu: 100m, memory: 128Mi"), bc.spec(app)))
				for replica := range replicas {
					pod := *template
					pod.Spec.NodeName = fmt.Sprint("node-", (i+replica)%nodes)
					s.AddPod(&pod)
					pods = append(pods, &pod)
				}
			}
			for i := 0; b.Loop(); i++ {
				pod := pods[i*replicas%len(pods)]
				s.RemovePod(pod)
				if len(s.Fit(pod).Nodes()) < nodes-replicas {
					b.Fatal("the pod fits too few nodes")
				}
				s.AddPod(pod)
			}
		})
	}
}
