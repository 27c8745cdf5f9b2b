package unattended_test

import (
	"crypto/ed25519"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/runbook/runbook/test/drive"
	"github.com/runbook/runbook/test/lab"
)

// newKeys returns files in the forms of `openssl genpkey -algorithm ed25519` and
// `openssl pkey -pubout`.
func newKeys(t *testing.T) (private, public string) {
	t.Helper()
	verifier, signer, err := ed25519.GenerateKey(nil)
	must(t, err)
	pkcs8, err := x509.MarshalPKCS8PrivateKey(signer)
	must(t, err)
	pkix, err := x509.MarshalPKIXPublicKey(verifier)
	must(t, err)
	return drive.File(t, "key.pem", string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: pkcs8}))),
		drive.File(t, "public.pem", string(pem.EncodeToMemory(&pem.Block{Type: "PUBLIC KEY", Bytes: pkix})))
}

// everyKindOfWrite evicts web's pod, and has a taint delete the pod "bare".
const everyKindOfWrite = `
steps:
  - name: Count the nodes
    assert: {resource: nodes, all: true, that: len(objects) == 2}
  - name: Label the nodes
    label: {resource: nodes, all: true, set: {tier: web}, overwrite: true}
  - name: Label them again
    label: {resource: nodes, all: true, set: {tier: web}}
  - name: Create
    apply:
      objects:
        - {apiVersion: v1, kind: Namespace, metadata: {name: fresh}}
        - {apiVersion: v1, kind: ConfigMap, metadata: {name: new, namespace: shop}, data: {a: b}}
  - name: Delete
    delete: {resource: configmaps, namespace: default, name: gate}
  - name: Cordon a
    cordon: {name: a}
  - name: Drain a
    drain: {name: a, keep: pod.metadata.name == "bare"}
  - name: Taint a
    taint: {name: a, add: ["closed:NoExecute"]}
  - name: Let web back
    place: {resource: deployments, namespace: shop, name: web, tolerations: [{key: closed, operator: Exists}]}
  - name: Roll out
    rollout: {resource: deployments, namespace: shop, name: web}`

// preferA has the scheduler put pods on node a for as long as they may go there.
func (s *scene) preferA() {
	s.RunKubectl(s.t, "taint", "node", "b", "spare:PreferNoSchedule")
}

func (s *scene) prepareEveryKindOfWrite() {
	s.preferA()
	s.Apply(s.t, deployment("web", ""))
	s.WaitSettled(s.t, "shop")
	s.Apply(s.t, "{apiVersion: v1, kind: Pod, metadata: {name: bare, namespace: shop}, spec: {nodeName: a, containers: [{name: main, image: main}]}}")
	s.WaitSettled(s.t, "shop")
	s.runbook = drive.Runbook(s.t, everyKindOfWrite)
}

func TestTheTrailHasAllThatHappened_Full(t *testing.T) {
	s := newScene(t)
	s.prepareEveryKindOfWrite()
	log, mark := filepath.Join(t.TempDir(), "audit.jsonl"), s.Audit.Mark()
	s.as("ada").Run(s.command("night", "--ticket", "CHG-42", "--allow", "unmanaged", "--audit-log", log)...).Exits(0)
	s.as("grace").Run("rollback", "night", "--yes", "--audit-log", log).Exits(0)
	requests := s.Audit.Since(t, mark)
	records := readTrail(t, read(t, log))

	t.Run("the export is the file", func(t *testing.T) {
		equal(t, "export", s.export("night"), read(t, log))
	})
	t.Run("who, where and why", func(t *testing.T) {
		system, err := s.Client.CoreV1().Namespaces().Get(t.Context(), "kube-system", metav1.GetOptions{})
		must(t, err)
		server, err := s.Client.Discovery().ServerVersion()
		must(t, err)
		start, actor := records[0].Start, records[0].Actor
		equal(t, "cluster", fmt.Sprint(start.Cluster), fmt.Sprintf("{%s %s %s}", system.UID, s.Config.Host, server.GitVersion))
		equal(t, "who", []any{actor.User, slices.Contains(actor.Groups, "system:masters"), actor.Allowed, start.Ticket}, []any{"ada", true, []string{"unmanaged"}, "CHG-42"})
		equal(t, "who rolled back", records.of("takeover")[0].Actor.User, "grace")
		if actor.ToolVersion == "" || !strings.HasPrefix(start.Digest, "sha256:") {
			t.Errorf("version %q, digest %q", actor.ToolVersion, start.Digest)
		}
		s.Run("version").Exits(0).Says(actor.ToolVersion)
		equal(t, "outcomes", each(records.of("end"), func(r record) string { return r.End.Outcome }), []string{"succeeded", "succeeded"})
	})
	t.Run("what was allowed and what was seen", func(t *testing.T) {
		if findings := records.of("plan")[0].Plan.Findings; !slices.ContainsFunc(findings, func(f drive.Finding) bool { return f.Object.Name == "bare" && f.Allowed }) {
			t.Errorf("findings: %+v", findings)
		}
		equal(t, "assertion", fmt.Sprint(records.of("assertion")[0].Assertion), "{len(objects) == 2 true [{objects [node/a, node/b]}]}")
		field := records.of("result")[0].Changes[0].Fields[0]
		equal(t, "first change", fmt.Sprintf("%s %s %s", field.Path, field.Before, field.After), `metadata.labels.tier "old" "web"`)
	})
	t.Run("the API server's log agrees", func(t *testing.T) {
		writes, deletions := recordedWrites(records)
		equal(t, "writes", slices.Sorted(slices.Values(targetWrites(requests))), writes)
		equal(t, "pods that a taint deleted", each(requests.TaintDeletions().Where(func(r lab.Request) bool { return r.Code == 200 }), func(r lab.Request) string { return r.Name }), deletions)
		equal(t, "pods that a taint deleted", deletions, []string{"bare"})
		if !slices.ContainsFunc(writes, func(line string) bool { return strings.HasPrefix(line, "create pods/eviction shop/web-") }) {
			t.Errorf("no eviction among %q", writes)
		}
	})
	t.Run("every request names the run", func(t *testing.T) {
		for _, r := range requests.Where(func(r lab.Request) bool { return r.User == "ada" || r.User == "grace" }) {
			if r.UserAgent != "runbook/"+records[0].Actor.ToolVersion+" run/night" {
				t.Fatalf("%s comes from %q", r, r.UserAgent)
			}
		}
	})
	t.Run("start and end are Events", func(t *testing.T) {
		events, err := s.Client.CoreV1().Events(stateNamespace).List(t.Context(), metav1.ListOptions{LabelSelector: "runbook.dev/run=night"})
		must(t, err)
		equal(t, "events", each(events.Items, func(e corev1.Event) string { return e.Reason + " " + e.Message }), []string{
			"RunStarted run night: ada began to run test", "RunEnded run night: test: succeeded",
			"RunStarted run night: grace began to rollback test", "RunEnded run night: test: rolled-back",
		})
	})
	t.Run("the reports", func(t *testing.T) {
		for _, format := range []string{"markdown", "html"} {
			report := s.Run("report", "night", "-o", format).Exits(0).Says("CHG-42", "ada", "grace", "Drain a", "bare", "tier: old", "tier: web")
			equal(t, "the file's report", drive.User{T: t}.Run("report", log, "-o", format).Exits(0).Stdout, report.Stdout)
		}
	})
}

// recordedWrites returns, sorted, the requests that a trail accounts for, and the
// pods that it says a taint deleted.
func recordedWrites(records trail) (writes, deletions []string) {
	for _, r := range records.of("result") {
		for _, c := range r.Changes {
			if len(c.Fields) > 0 || c.HandedBack {
				writes = append(writes, writeLine(strings.Replace(c.Op, "update", "patch", 1), c.Object.Resource, c.Object.Namespace, c.Object.Name))
			}
		}
	}
	for _, r := range records.of("evicted") {
		for _, e := range r.Evictions {
			if e.Cause == "taint" {
				deletions = append(deletions, e.Pod)
			} else {
				writes = append(writes, writeLine("create", "pods/eviction", e.Namespace, e.Pod))
			}
		}
	}
	slices.Sort(writes)
	return writes, deletions
}

func TestOneLogTakesPlansRefusalsAndARunAsItGoes_Full(t *testing.T) {
	s := newScene(t)
	log := filepath.Join(t.TempDir(), "audit.jsonl")
	s.Run("plan", s.runbook, "--audit-log", log).Exits(0)
	s.Run(s.command("closed", "--audit-log", log, "--window", "2020-01-01T00:00:00Z/2020-01-02T00:00:00Z")...).Exits(3)
	s.Run("run", "dedicate-nodes", "--set", "nodes=absent", "--set", "labels=x=y", "--yes", "--audit-log", log).Exits(3)
	p := s.runToGate("night", "--audit-log", log)
	s.Run(s.command("locked-out", "--audit-log", log)...).Exits(3)
	if soFar := readTrail(t, read(t, log)).of("result"); soFar[len(soFar)-1].RunID != "night" {
		t.Errorf("the log lacks the change that was made: %+v", soFar)
	}
	s.Run("audit", "verify", log).Exits(1).Says("run night: the end is missing")
	s.setGate("open")
	p.Wait().Exits(0)

	verdict := decode[struct {
		Chains []struct {
			Rehearsal bool
			Outcome   string
		}
	}](t, s.Run("audit", "verify", log, "-o", "json").Exits(0).Stdout)
	equal(t, "chains", fmt.Sprint(verdict.Chains), "[{true succeeded} {false refused} {true refused} {false succeeded} {false refused}]")
	equal(t, "history", s.outcomes("history"), []string{"night succeeded"})
	s.Run("report", log, "--run-id", "locked-out").Exits(0).Says("the lock is held by run night")
}

func TestAResumedRunCompletesATornLog(t *testing.T) {
	s := newScene(t)
	log := filepath.Join(t.TempDir(), "audit.jsonl")
	s.killAtGate("night", "--audit-log", log)
	must(t, os.Truncate(log, int64(len(read(t, log))-40)))
	s.setGate("open")
	s.Run("resume", "night", "--yes", "--audit-log", log).Exits(0)
	equal(t, "log", read(t, log), s.export("night"))
}

func TestALogThatCannotBeWrittenChangesNothing(t *testing.T) {
	s := newScene(t)
	s.setGate("open")
	logs := []string{filepath.Join(t.TempDir(), "absent", "audit.jsonl"), t.TempDir()}
	if _, err := os.Stat("/dev/full"); err == nil {
		logs = append(logs, "/dev/full") // it opens, and takes nothing
	}
	for i, log := range logs {
		s.Run(s.command(fmt.Sprint("try-", i), "--audit-log", log)...).Exits(3).Says("the audit log cannot be written")
	}
	equal(t, "writes", targetWrites(s.Audit.All(t)), nil)
	s.Run(s.command("night")...).Exits(0) // no attempt stands in the way
}

func TestVerifyChecksTheChainAndItsSignatures_Full(t *testing.T) {
	s := newScene(t)
	private, public := newKeys(t)
	_, stranger := newKeys(t)
	s.suspendAtGate("night", "--sign-key", private)
	s.setGate("open")
	s.Run("resume", "night", "--yes", "--sign-key", private).Exits(0)
	s.Run("audit", "verify", "night", "--key", public).Exits(0).Says("every record is signed")
	s.Run("audit", "verify", "night").Exits(0).Says("may have been rewritten")
	s.Run("audit", "verify", "night", "--key", stranger).Exits(1).Says("record 1", "another key")
	s.Run(s.command("other", "--sign-key", public)...).Exits(2).Says("signing takes the private one")

	lines, offline := slices.Collect(strings.Lines(s.export("night"))), drive.User{T: t}
	for want, spoilt := range map[string][]string{
		"record 4 was edited":    slices.Concat(lines[:3], []string{strings.Replace(lines[3], `"night"`, `"noon"`, 1)}, lines[4:]),
		"record 4 was removed":   slices.Concat(lines[:3], lines[4:]),
		"record 2 was inserted":  slices.Concat(lines[:3], lines[1:2], lines[3:]),
		"record 4 was reordered": slices.Concat(lines[:3], lines[4:5], lines[3:4], lines[5:]),
		"the end is missing":     lines[:len(lines)-1],
	} {
		offline.Run("audit", "verify", drive.File(t, "audit.jsonl", strings.Join(spoilt, "")), "--key", public).Exits(1).Says(want)
	}

	s.Run("rollback", "night", "--yes").Exits(0)
	s.Run("audit", "verify", "night", "--key", public).Exits(1).Says(fmt.Sprintf("record %d is not signed", len(lines)+1))
}

func TestASavedPlanIsVerifiedAndReportedWithNoCluster(t *testing.T) {
	s := newScene(t)
	private, public := newKeys(t)
	plan, offline := filepath.Join(t.TempDir(), "plan.jsonl"), drive.User{T: t}
	s.Run("plan", s.runbook, "--out", plan, "--ticket", "<b>CHG-9</b>", "--sign-key", private).Exits(0)
	offline.Run("audit", "verify", plan, "--key", public).Exits(0).Says("rehearsal")
	offline.Run("report", plan).Exits(0).Says("CHG-9", lab.Admin, "Label b", "tier: old", "tier: web")
	if page := offline.Run("report", plan, "-o", "html").Exits(0).Says("&lt;b&gt;CHG-9", "Label b").Stdout; strings.Contains(page, "<b>CHG") {
		t.Error("the ticket became markup")
	}
}
