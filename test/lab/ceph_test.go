package lab_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/runbook/runbook/test/lab"
)

const (
	rbdControllers = lab.RBDDriver + "-ctrlplugin"
	rbdPlugins     = lab.RBDDriver + "-nodeplugin"

	infraAffinity = `"affinity": {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [
		{"matchExpressions": [{"key": "node-role.kubernetes.io/infra", "operator": "Exists"}]}]}}}`
	infraToleration = `"tolerations": [{"key": "node-role.kubernetes.io/infra", "operator": "Exists"}]`
)

func patchRBD(t *testing.T, l *lab.Lab, odf *lab.ODF, spec string) error {
	_, err := l.Dynamic.Resource(odf.Drivers).Namespace(lab.ODFNamespace).Patch(t.Context(), lab.RBDDriver,
		types.MergePatchType, []byte(`{"spec": `+spec+`}`), metav1.PatchOptions{FieldValidation: metav1.FieldValidationStrict})
	return err
}

func deployment(t *testing.T, l *lab.Lab, namespace, name string) *appsv1.Deployment {
	t.Helper()
	found, err := l.Client.AppsV1().Deployments(namespace).Get(t.Context(), name, metav1.GetOptions{})
	must(t, err)
	return found
}

// waitForNodes waits until the pods' nodes, without their numbers, are these.
func waitForNodes(t *testing.T, l *lab.Lab, namespace, selector string, want ...string) {
	t.Helper()
	lab.Eventually(t, func() error {
		nodes := slices.Sorted(maps.Values(l.PodNodes(t, namespace, selector)))
		for i := range nodes {
			nodes[i] = strings.TrimRight(nodes[i], "-123")
		}
		if !slices.Equal(nodes, want) {
			return fmt.Errorf("pods %s are on %q, want %q", selector, nodes, want)
		}
		return nil
	})
}

func TestDriverTolerationsHideTheDefaults(t *testing.T) {
	for release, stranded := range map[lab.ODFRelease][]string{
		lab.ODF419: {"", "worker", "worker"},
		lab.ODF421: {"", ""},
	} {
		t.Run(string(release), func(t *testing.T) {
			l := lab.Acquire(t)
			odf := l.ODF(t, lab.ODFOptions{Release: release})
			waitForNodes(t, l, lab.ODFNamespace, "app="+rbdControllers, "worker", "worker")
			equal(t, "node plugins", len(l.PodNodes(t, lab.ODFNamespace, "app="+rbdPlugins)), 6)
			equal(t, "hostNetwork", deployment(t, l, lab.ODFNamespace, rbdControllers).Spec.Template.Spec.HostNetwork, true)

			l.RunKubectl(t, "label", "nodes", "infra-1", "infra-2", "node-role.kubernetes.io/infra=")
			must(t, patchRBD(t, l, odf, `{"controllerPlugin": {`+infraAffinity+`, `+infraToleration+`}}`))
			waitForNodes(t, l, lab.ODFNamespace, "app="+rbdControllers, stranded...)
			waitUnsettled(t, l, lab.ODFNamespace, "untolerated taint")
			equal(t, "hostNetwork", deployment(t, l, lab.ODFNamespace, rbdControllers).Spec.Template.Spec.HostNetwork, false)

			must(t, patchRBD(t, l, odf, `{"controllerPlugin": {"tolerations": null}}`))
			waitForNodes(t, l, lab.ODFNamespace, "app="+rbdControllers, "infra", "infra")
			must(t, patchRBD(t, l, odf, `{"controllerPlugin": {"tolerations": []}}`))
			odf.Sync(t)
			equal(t, "tolerations", len(deployment(t, l, lab.ODFNamespace, rbdControllers).Spec.Template.Spec.Tolerations), 0)
		})
	}
}

func TestNodePluginDependsOnTheRelease(t *testing.T) {
	type outcome struct {
		DaemonSets int
		Affinity   bool
	}
	for release, want := range map[lab.ODFRelease]outcome{lab.ODF419: {1, false}, lab.ODF420: {2, false}, lab.ODF421: {2, true}} {
		t.Run(string(release), func(t *testing.T) {
			l := lab.Acquire(t)
			odf := l.ODF(t, lab.ODFOptions{Release: release, Drivers: []string{lab.RBDDriver}})
			daemonSets := func() []appsv1.DaemonSet {
				list, err := l.Client.AppsV1().DaemonSets(lab.ODFNamespace).List(t.Context(), metav1.ListOptions{})
				must(t, err)
				return list.Items
			}
			hasTopology := func() bool {
				return slices.Contains(daemonSets()[0].Spec.Template.Spec.Containers[0].Args, "--domainlabels=kubernetes.io/hostname")
			}
			equal(t, "topology before", hasTopology(), true)
			must(t, patchRBD(t, l, odf, `{"nodePlugin": {`+infraAffinity+`}}`))
			odf.Sync(t)
			equal(t, "topology after", hasTopology(), false)
			equal(t, "outcome", outcome{len(daemonSets()), daemonSets()[0].Spec.Template.Spec.Affinity != nil}, want)
		})
	}
}

func TestCephOperatorUndoesEditsUnlessHeld(t *testing.T) {
	l := lab.Acquire(t)
	odf := l.ODF(t, lab.ODFOptions{Drivers: []string{lab.RBDDriver}})
	replicas := func() int32 { return *deployment(t, l, lab.ODFNamespace, rbdControllers).Spec.Replicas }

	if err := patchRBD(t, l, odf, `{"controllerPlugin": {"tolerrations": []}}`); err == nil || !strings.Contains(err.Error(), "tolerrations") {
		t.Errorf("a misspelt field: got %v, want it named", err)
	}

	odf.Pause()
	l.RunKubectl(t, "scale", "-n", lab.ODFNamespace, "deployment", rbdControllers, "--replicas=1")
	waitForNodes(t, l, lab.ODFNamespace, "app="+rbdControllers, "worker")
	odf.Resume()
	lab.Eventually(t, func() error {
		if replicas() != 2 {
			return fmt.Errorf("the direct edit stands")
		}
		return nil
	})

	odf.SetDelay(lab.Never)
	must(t, patchRBD(t, l, odf, `{"controllerPlugin": {"replicas": 3}}`))
	l.RunKubectl(t, "patch", "-n", lab.ODFNamespace, "operatorconfig", "ceph-csi-operator-config", "--type=merge",
		"-p", `{"spec": {"driverSpecDefaults": {"deployCsiAddons": false}}}`)
	l.RunKubectl(t, "wait", "-n", lab.ODFNamespace, "operatorconfig/ceph-csi-operator-config",
		"--for=jsonpath={.spec.driverSpecDefaults.deployCsiAddons}=true")
	equal(t, "replicas while delayed", replicas(), 2)
	odf.SetDelay(0)
	odf.Sync(t)
	equal(t, "replicas", replicas(), 3)
}
