package release

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/runbook/runbook/test/lab"
	"github.com/runbook/runbook/test/lab/charts"
)

const placed = `data: {nodeSelector: {role: data}}`

func TestUpgradeAndUndoBesideTheHelmCommand_Full(t *testing.T) {
	t.Parallel()
	l := lab.Acquire(t)
	for name, install := range installers {
		t.Run(name, func(t *testing.T) {
			ctx := t.Context()
			f := install(t, l, name, lumi(t, charts.Options{}, nil), "--set", "license.key=paid,broker.tolerations[0].key=old")
			original, first := f.live(), f.get()
			const values = `{license: {key: paid}, broker: {tolerations: [{key: old}]}, ` + placed + `}`
			up := f.prepare(values)
			equal(t, "changed", changed(up), []string{name + "/lumi-data"})
			equal(t, "state", must(f.Inspect(ctx, f.ref, 1, mark))(t), State{1, NotStarted, 0})

			equal(t, "revision", must(f.Apply(ctx, up, mark))(t), 2)
			equal(t, "state", must(f.Inspect(ctx, f.ref, 1, mark))(t), State{2, Applied, 2})
			equal(t, "values", parseValues(t, f.helm("get", "values", "lumi", "-o", "yaml")), parseValues(t, values))
			equal(t, "server-side", serverSide(f.get().record), name == "helm4")
			equal(t, "needed again", f.prepare(values).Needed(), false)
			upgraded := f.live()
			if !strings.Contains(upgraded["lumi-data"], `"role":"data"`) || upgraded["lumi-agent"] != original["lumi-agent"] {
				t.Fatalf("after the upgrade: %v", upgraded)
			}

			// A second step on the same release, and both undone in turn.
			must(f.Apply(ctx, f.prepare(placed), "run-1/4"))(t)
			must(f.Undo(ctx, f.ref, 2, "run-1/4"))(t)
			for range 2 {
				equal(t, "revision", must(f.Undo(ctx, f.ref, 1, mark))(t), 5)
			}
			equal(t, "objects", f.live(), original)
			equal(t, "values", f.get().Values, first.Values)
			equal(t, "state", must(f.Inspect(ctx, f.ref, 1, mark))(t), State{5, Undone, 5})
			equal(t, "history", f.statuses(0), "superseded superseded superseded superseded deployed")

			stale := f.prepare(placed)
			must(f.Apply(ctx, f.prepare(values), "run-2/3"))(t)
			f.helm("upgrade", "lumi", f.dir, "--reuse-values")
			equal(t, "objects", f.live(), upgraded)
			equal(t, "state", must(f.Settle(ctx, f.ref, 5, "run-2/3"))(t), State{7, Overtaken, 6})
			if _, err := f.Undo(ctx, f.ref, 5, "run-2/3"); !errors.Is(err, ErrMoved) || !strings.Contains(err.Error(), "revision 7") {
				t.Errorf("undo beneath another's revision: %v", err)
			}
			if _, err := f.Apply(ctx, stale, "run-3/3"); !errors.Is(err, ErrMoved) {
				t.Errorf("stale upgrade: %v", err)
			}
			if out := f.helm("history", "lumi"); !strings.Contains(out, "Upgrade by runbook (run-1/3)") {
				t.Errorf("history:\n%s", out)
			}
			f.helm("rollback", "lumi", "1")
			equal(t, "objects", f.live(), original)
		})
	}
}

// swapped makes the upgrade add one object and remove another.
var swapped = map[string]string{"swapped.yaml": `
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ empty .Values.data.nodeSelector | ternary "anywhere" "placed" }}
`}

// killedAfter returns a client that dies once n writes have reached the server,
// before it has the reply to the last.
func (f *fixture) killedAfter(n int) (context.Context, *Client) {
	ctx, kill := context.WithCancel(f.t.Context())
	f.t.Cleanup(kill)
	return ctx, f.intercept(func(next http.RoundTripper, req *http.Request) (*http.Response, error) {
		n--
		if n < 0 {
			f.t.Errorf("%s %s after the end", req.Method, req.URL.Path)
		}
		resp, err := next.RoundTrip(req)
		if n == 0 && err == nil {
			resp.Body.Close()
			kill()
			return nil, ctx.Err()
		}
		return resp, err
	})
}

func TestCutOffAtEachWrite(t *testing.T) {
	t.Parallel()
	for name, install := range installers {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			ctx := t.Context()
			// A release of few objects has every kind of write, and few of each.
			dir := lumi(t, charts.Options{}, map[string]string{
				"swapped.yaml": swapped["swapped.yaml"],
				"gateway.yaml": "",
				"license.yaml": "",
				"node-types.yaml": `
apiVersion: v1
kind: ConfigMap
metadata: {name: settings}
data: {{ merge (dict "kept" "yes") .Values.data.nodeSelector | toJson }}
`})
			f := install(t, lab.Acquire(t), name, dir, "--set", "hook.enabled=true")
			const values = `{hook: {enabled: true}, ` + placed + `}`
			original := f.live()
			must(f.Apply(ctx, f.prepare(values), mark))(t)
			upgraded := f.live()
			must(f.Undo(ctx, f.ref, 1, mark))(t)

			// expect also prunes the history, which every call reads whole.
			expect := func(from int, mark string, outcome Outcome, objects map[string]string) {
				t.Helper()
				equal(t, mark+": outcome", must(f.Inspect(ctx, f.ref, from, mark))(t).Outcome, outcome)
				equal(t, mark+": objects", f.live(), objects)
				if all := f.statuses(0); strings.Contains(all, "pending") || strings.Count(all, "deployed") != 1 || !strings.HasSuffix(all, "deployed") {
					t.Fatalf("%s: history is %s", mark, all)
				}
				succeed(t, f.lab.Client.CoreV1().Secrets(name).DeleteCollection(ctx, metav1.DeleteOptions{},
					metav1.ListOptions{LabelSelector: fmt.Sprint("version<", from)}))
			}
			settle := func(from int, mark string) Outcome {
				t.Helper()
				state := must(f.Settle(ctx, f.ref, from, mark))(t)
				if all := f.statuses(0); strings.Contains(all, "pending") || strings.Count(all, "deployed") != 1 {
					t.Fatalf("%s: history is %s", mark, all)
				}
				return state.Outcome
			}
			forward := func(from int, mark string) {
				t.Helper()
				if settle(from, mark) != Applied {
					up := must(f.Prepare(ctx, must(f.GetBase(ctx, f.ref, mark))(t), f.chart, parseValues(t, values)))(t)
					equal(t, mark+": needed", up.Needed(), true)
					must(f.Apply(ctx, up, mark))(t)
				}
				expect(from, mark, Applied, upgraded)
			}
			back := func(from int, mark string) {
				t.Helper()
				must(f.Undo(ctx, f.ref, from, mark))(t)
				expect(from, mark, Undone, original)
			}

			for n, cut := 1, true; cut; n++ {
				for _, resume := range []bool{false, true} {
					mark, up := fmt.Sprintf("upgrade-%d-%t", n, resume), f.prepare(values)
					dying, client := f.killedAfter(n)
					_, err := client.Apply(dying, up, mark)
					cut = dying.Err() != nil
					if cut != errors.Is(err, context.Canceled) || !cut && n < 7 {
						t.Fatalf("%s: %v", mark, err)
					}
					if resume {
						forward(up.From.Revision, mark)
					}
					back(up.From.Revision, mark)
				}
			}
			for n, cut := 1, true; cut; n++ {
				mark, up := fmt.Sprint("undo-", n), f.prepare(values)
				must(f.Apply(ctx, up, mark))(t)
				dying, client := f.killedAfter(n)
				_, err := client.Undo(dying, f.ref, up.From.Revision, mark)
				cut = dying.Err() != nil
				if cut != errors.Is(err, context.Canceled) {
					t.Fatalf("%s: %v", mark, err)
				}
				if n == 3 {
					forward(up.From.Revision, mark)
				}
				back(up.From.Revision, mark)
			}
			f.helm("upgrade", "lumi", f.dir, "--reuse-values")
			equal(t, "objects", f.live(), original)
		})
	}
}

func TestAnotherWritersEditIsNeverOverwritten_Full(t *testing.T) {
	t.Parallel()
	l := lab.Acquire(t)
	for name, install := range installers {
		t.Run(name, func(t *testing.T) {
			ctx := t.Context()
			f := install(t, l, name, lumi(t, charts.Options{}, nil))
			patch := func(spec string) {
				l.RunKubectl(t, "patch", "deployment", "lumi-broker", "-n", name, "-p", `{"spec":`+spec+`}`)
			}
			patch(`{"replicas":3,"minReadySeconds":7}`)
			up := f.prepare(placed)
			refused(t, f.Check(ctx, up), "Deployment lumi-broker spec.replicas", "kubectl-patch")
			if _, err := f.Apply(ctx, up, mark); !errors.Is(err, ErrConflict) {
				t.Fatalf("apply: %v", err)
			}
			equal(t, "history", f.statuses(0), "deployed")

			patch(`{"replicas":1}`)
			must(f.Apply(ctx, up, mark))(t)
			patch(`{"replicas":3}`)
			if _, err := f.Undo(ctx, f.ref, 1, mark); !errors.Is(err, ErrConflict) {
				t.Fatalf("undo: %v", err)
			}
			equal(t, "history", f.statuses(0), "superseded deployed")

			patch(`{"replicas":1}`)
			must(f.Undo(ctx, f.ref, 1, mark))(t)
			if broker := f.live()["lumi-broker"]; !strings.Contains(broker, `"minReadySeconds":7`) {
				t.Errorf("a field that Helm does not set is gone: %s", broker)
			}
		})
	}
}

// endHook ends the hook's pod, once there is one.
func (f *fixture) endHook(phase corev1.PodPhase) {
	pods := f.lab.Client.CoreV1().Pods(f.ref.Namespace)
	lab.Eventually(f.t, func() error {
		list, err := pods.List(f.t.Context(), metav1.ListOptions{LabelSelector: "job-name=lumi-migrate", FieldSelector: "status.phase=Pending"})
		if err != nil || len(list.Items) == 0 {
			return errors.Join(err, errors.New("no hook is running"))
		}
		list.Items[0].Status.Phase = phase
		_, err = pods.UpdateStatus(f.t.Context(), &list.Items[0], metav1.UpdateOptions{})
		return err
	})
}

func TestHooksAreAwaited(t *testing.T) {
	t.Parallel()
	f := install(t, lab.Acquire(t), "hooks", lumi(t, charts.Options{}, nil), "--set", "hook.enabled=true,hook.kind=Job")
	original := f.live()
	up := f.prepare(`{hook: {enabled: true, kind: Job}, ` + placed + `}`)
	equal(t, "hooks", up.Hooks, []string{"pre-upgrade Job lumi-migrate"})
	client := f.as("hook-runner", up.Access())
	done := make(chan error)
	apply := func(ctx context.Context) {
		_, err := client.Apply(ctx, up, mark)
		done <- err
	}

	go apply(t.Context())
	f.endHook(corev1.PodFailed)
	refused(t, <-done, "pre-upgrade hooks failed", "lumi-migrate")
	equal(t, "state", must(f.Inspect(t.Context(), f.ref, 1, mark))(t), State{2, Partial, 2})
	equal(t, "objects", f.live(), original)

	go apply(t.Context())
	f.endHook(corev1.PodSucceeded)
	succeed(t, <-done)
	equal(t, "history", f.statuses(0), "superseded failed deployed")

	up = f.prepare(`hook: {enabled: true, kind: Job}`)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	go apply(ctx)
	lab.Eventually(t, func() error {
		_, err := f.lab.Client.BatchV1().Jobs("hooks").Get(ctx, "lumi-migrate", metav1.GetOptions{})
		return err
	})
	cancel()
	if err := <-done; !errors.Is(err, context.Canceled) {
		t.Fatalf("cancelled during a hook: %v", err)
	}
	_, err := f.Prepare(t.Context(), f.get(), f.chart, nil)
	refused(t, err, "revision 4 is pending-upgrade", "helm rollback")
}
