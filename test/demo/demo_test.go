package main

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/runbook/runbook/test/drive"
	"github.com/runbook/runbook/test/lab"
)

func TestMain(m *testing.M) { lab.Main(m) }

func TestDemo(t *testing.T) {
	if testing.Short() {
		t.Skip("needs the lab")
	}
	var out strings.Builder
	d := &demo{binary: drive.Binary(t), report: filepath.Join(t.TempDir(), "report.html"), out: &out}
	t.Chdir(drive.Root())

	if err := d.play(t.Context()); err != nil {
		t.Fatalf("%v\n%s", err, &out)
	}

	for _, pattern := range []string{
		regexp.QuoteMeta(lab.StorageTaint),
		`rbd\S+-ctrlplugin +worker-\d, worker-\d +infra-\d, infra-\d`,
		`nfs\S+-ctrlplugin +worker-\d, worker-\d +worker-\d, worker-\d`,
	} {
		if !regexp.MustCompile(pattern).MatchString(out.String()) {
			t.Errorf("want %s in:\n%s", pattern, &out)
		}
	}
	if report, err := os.ReadFile(d.report); err != nil || !strings.Contains(string(report), runID) {
		t.Errorf("want a report of %s; reading it gave %d bytes and %v", runID, len(report), err)
	}
}

func TestAnotherExitCodeIsAFailure(t *testing.T) {
	d := &demo{binary: drive.Binary(t), out: t.Output(), lab: &lab.Lab{Kubeconfig: drive.File(t, "kubeconfig", "")}}
	if err := d.runbook(t.Context(), refused, "version"); err == nil {
		t.Error("exit code 0 passed for 3")
	}
}
