//go:build record

package released_test

import (
	"flag"
	"os"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/runbook/runbook/test/drive"
	"github.com/runbook/runbook/test/lab"
	"github.com/runbook/runbook/test/proxy"
)

var releaseName = flag.String("release", "", "the new folder in testdata")

const shop = `
{apiVersion: v1, kind: Secret, metadata: {name: login, namespace: shop}, stringData: {password: former-password}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: retired, namespace: shop}, data: {tier: old}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web, namespace: shop}
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec: {containers: [{name: web, image: web}]}
`

// TestRecord has the program that RUNBOOK_BIN names write a release's files.
func TestRecord(t *testing.T) {
	r := release(*releaseName)
	must(t, os.Mkdir(r.file(""), 0o755)) // a release's files are never written again
	key := "--sign-key=" + signingKey(t)
	run := func(id string, flags ...string) []string {
		return append([]string{"run", runbookFile, password, "--yes", "--run-id", id}, flags...)
	}

	t.Run("start", r.recordStart)
	r.record(t, "finished", func(s stage) {
		log := "--audit-log=" + r.file("audit.jsonl")
		s.Run("snapshot", runbookFile, password, "--out", r.file("snapshot.json")).Exits(0)
		s.Run("plan", runbookFile, password, "--out", r.file("plan.jsonl"), log, key).Exits(0)
		s.Run("run", runbookFile, "--set=password=another-password", "--run-id=refused", "--plan", r.file("plan.jsonl"), log, key).Exits(3)
		s.Run(run("finished", "--plan", r.file("plan.jsonl"), "--ticket=CHG-1", log, key)...).Exits(0)
		write(s.t, r.file("report.json"), s.Run("report", "finished", "-o", "json").Exits(0).Stdout)
	})
	r.record(t, "suspended", func(s stage) {
		s.interrupt(syscall.SIGTERM, onceStored, "patch secrets/shop/login", run("suspended", key)).Exits(5)
	})
	r.record(t, "killed-before-a-write", func(s stage) {
		s.kill(unsent, "patch secrets/shop/login", run("killed-before-a-write"))
	})
	r.record(t, "killed-after-a-write", func(s stage) {
		s.kill(onceStored, "patch deployments/shop/web", run("killed-after-a-write"))
	})
	r.record(t, "killed-in-an-eviction", func(s stage) {
		s.kill(onceStored, "create pods/shop/web-", run("killed-in-an-eviction"))
	})
	r.record(t, "killed-in-an-upgrade", func(s stage) {
		s.kill(onceStored, "patch configmaps/shop/banner", run("killed-in-an-upgrade"))
	})
	r.record(t, "killed-in-a-rollback", func(s stage) {
		s.Run(run("killed-in-a-rollback")...).Exits(0)
		s.kill(onceStored, "create configmaps/shop", []string{"rollback", "killed-in-a-rollback", "--yes"})
	})
	r.record(t, "built-in", func(s stage) {
		s.Run(runBuiltIn("plan", "--out", r.file("built-in.plan.jsonl"))...).Exits(0)
		s.kill(onceStored, "patch namespaces/shop", runBuiltIn("run", "--yes", "--run-id=built-in"))
	})
}

func (r release) recordStart(t *testing.T) {
	l := freshLab(t)
	l.AddNodes(t, lab.Nodes("worker-1", "infra-1")...)
	l.Apply(t, shop)
	helm, err := lab.Helm(t.Context())
	must(t, err)
	install := exec.Command(helm, "install", "banner", "testdata/chart", "--set=text=welcome", "--namespace=shop", "--kubeconfig", l.Kubeconfig)
	install.Env = []string{"HOME=" + t.TempDir()}
	if output, err := install.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	l.WaitSettled(t, "shop")
	r.save(t, l, "start")
}

// record plays a scene from the start, and saves the cluster that it leaves.
func (r release) record(t *testing.T, scene string, play func(stage)) {
	t.Run(scene, func(t *testing.T) {
		s := r.restore(t, freshLab(t), "start")
		play(s)
		r.save(t, s.lab, scene)
	})
}

// freshLab keeps resourceVersions low, and so the scenes quick to restore.
func freshLab(t *testing.T) *lab.Lab {
	l, err := lab.Start(t.Context(), lab.Options{})
	must(t, err)
	t.Cleanup(l.Stop)
	return l
}

func (r release) save(t *testing.T, l *lab.Lab, scene string) {
	var lines strings.Builder
	for _, object := range readCluster(t, l) {
		line, err := object.MarshalJSON()
		must(t, err)
		lines.Write(line)
	}
	write(t, r.file(scene+".cluster.jsonl"), lines.String())
}

func write(t *testing.T, file, text string) {
	must(t, os.WriteFile(file, []byte(text), 0o644))
}

// A moment is one side of a write.
type moment int

const (
	unsent moment = iota
	onceStored
)

func (s stage) kill(when moment, request string, args []string) {
	s.interrupt(syscall.SIGKILL, when, request, args).Exits(-1)
}

// interrupt runs the program, and signals it at the first write that begins like request.
func (s stage) interrupt(signal syscall.Signal, when moment, request string, args []string) *drive.Output {
	started := make(chan *drive.Process, 1)
	send := sync.OnceFunc(func() { (<-started).Signal(signal) })
	strike := func(r *proxy.Request, now moment) proxy.Fault {
		if now != when || !r.Writes() || !strings.HasPrefix(r.String(), request) {
			return nil
		}
		send()
		if signal == syscall.SIGKILL {
			return proxy.Drop
		}
		return nil
	}
	p := proxy.Start(s.t, s.Kubeconfig, proxy.Hooks{
		Before: func(r *proxy.Request) proxy.Fault { return strike(r, unsent) },
		After:  func(r *proxy.Request, _ int) proxy.Fault { return strike(r, onceStored) },
	})
	defer p.Close()
	process := drive.User{T: s.t, Kubeconfig: p.Kubeconfig}.Start(args...)
	started <- process
	return process.Wait()
}

// runBuiltIn returns a command line with the built-in and its parameters.
func runBuiltIn(command string, flags ...string) []string {
	return append([]string{command, "namespace-placement", "--set=namespace=shop", "--set=tolerations=dedicated=shop:NoSchedule", "--set=restart=true"}, flags...)
}
