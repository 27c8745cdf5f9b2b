package corpus

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/runbook/runbook/test/lab"
)

const silencedDeployment = `
apiVersion: apps/v1
kind: Deployment
metadata: {name: web, namespace: shop}
spec:
  replicas: 2
  selector: {matchLabels: {app: web}}
  template: {metadata: {labels: {app: web}}, spec: {containers: [{name: main, image: "web:1"}]}}`

func TestAlertmanagerSilence(t *testing.T) {
	w := newWorld(t)
	w.Apply(t, silencedDeployment)
	w.WaitSettled(t, "shop")
	update := func(url, image string, flags ...string) []string {
		return example("alertmanager-silence", "alertmanager="+url, "deployment=web", "container=main", "image="+image).run(append(flags, "-n", "shop")...)
	}
	image := func(w world) string {
		return w.kubectl("-n", "shop", "get", "deployment", "web", "-o", "jsonpath={.spec.template.spec.containers[0].image}")
	}
	// watched returns an Alertmanager behind an address that notes the image at each of its writes.
	watched := func(w world) (*lab.AlertmanagerServer, string, func() []string) {
		a, writes := lab.Alertmanager(w.t), make(chan string, 10)
		front := httptest.NewServer(http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
			if r.Method != http.MethodGet {
				writes <- fmt.Sprint(r.Method, " at ", image(w), ", settled: ", w.Settled(r.Context(), "shop") == nil)
			}
			a.Handler().ServeHTTP(out, r)
		}))
		w.t.Cleanup(front.Close)
		return a, front.URL, func() (all []string) {
			for len(writes) > 0 {
				all = append(all, <-writes)
			}
			return all
		}
	}
	states := func(w world, a *lab.AlertmanagerServer) (all []string) {
		for _, silence := range a.Silences(w.t) {
			all = append(all, fmt.Sprint(silence.Matchers, " ", silence.Status.State))
		}
		return all
	}
	const expired = "[{namespace shop}] expired"

	w.sub("the silence lasts as long as the change, and as its rollback", func(w world) {
		a, url, writes := watched(w)
		run := w.JSON(0, update(url, "web:2")...)
		w.equal("the number of findings", len(run.Findings), 0)
		w.equal("the writes", writes(), []string{"POST at web:1, settled: true", "DELETE at web:2, settled: true"})
		w.equal("the silences", states(w, a), []string{expired})

		w.JSON(0, "rollback", run.RunID, "--yes")
		w.equal("the rollback's writes", writes(), []string{"POST at web:2, settled: true", "DELETE at web:1, settled: true"})
		w.equal("the silences", states(w, a), slices.Repeat([]string{expired}, 2))
	})

	w.sub("a change that fails is undone before the silence ends", func(w world) {
		w.Kubelet.SetRule(func(pod *corev1.Pod) lab.Behaviour {
			if pod.Spec.Containers[0].Image == "web:broken" {
				return lab.Behaviour{ReadyAfter: time.Hour}
			}
			return lab.Behaviour{}
		})
		a, url, writes := watched(w)
		w.JSON(1, update(url, "web:broken", "--step-timeout", "5s")...).Says("Wait for the new pods")
		w.equal("the writes", writes(), []string{"POST at web:1, settled: true", "DELETE at web:1, settled: true"})
		w.equal("the silences", states(w, a), []string{expired})
	})

	w.sub("without a silence nothing is changed", func(w world) {
		a, url, _ := watched(w)
		w.JSON(1, update(url, "web:2", "--set", "atMost=0s")...).Says("start time must be before end time")
		w.equal("the image", image(w), "web:1")
		w.equal("the silences", states(w, a), []string(nil))
	})
}
