package ceph

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/runbook/runbook/test/drive"
	"github.com/runbook/runbook/test/lab"
)

func example(name string) string { return filepath.Join(drive.Root(), "examples", name) }

func wantStorageTaintBlamed(t *testing.T, refusal *drive.Result) {
	t.Helper()
	wantText(t, refusal.Finding("pending", inODF("deployment", rbdControllers)).Cause, lab.StorageTaint)
}

func TestTheVendorsPatchIsRefused_Full(t *testing.T) {
	t.Parallel()
	for _, release := range []lab.ODFRelease{lab.ODF419, lab.ODF421} {
		t.Run(string(release), func(t *testing.T) {
			c := newCluster(t, lab.ODFOptions{Release: release, Drivers: rbdAlone})
			wantStorageTaintBlamed(t, c.refuses(example("ceph-vendor-patch.yaml")))
		})
	}
}

func TestTheSnapshotNeedsNoCluster_Full(t *testing.T) {
	t.Parallel()
	user := drive.User{T: t, Kubeconfig: drive.File(t, "kubeconfig", "")}
	snapshot := "--snapshot=" + example("snapshots/odf.json")

	wantStorageTaintBlamed(t, user.JSON(3, "plan", example("ceph-vendor-patch.yaml"), snapshot))

	plan := user.JSON(0, "plan", "ceph-csi-infra", "-f", example("ceph-csi-infra.params.yaml"), snapshot)
	if len(plan.Findings) > 0 || plan.Plan.Unverified > 0 || len(plan.Moves) == 0 {
		t.Errorf("want moves, no finding and nothing unverified from %s", plan.Output)
	}
}

func TestTheSnapshotTellsNothingOfWhereItWasTaken_Full(t *testing.T) {
	t.Parallel()
	text, err := os.ReadFile(example("snapshots/odf.json"))
	if err != nil {
		t.Fatal(err)
	}
	for _, local := range []string{"127.0.0.", "localhost", "/tmp/", "/home/"} {
		if strings.Contains(string(text), local) {
			t.Errorf("the snapshot holds %q", local)
		}
	}
}
