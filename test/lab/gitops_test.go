package lab_test

import (
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/runbook/runbook/test/lab"
)

const infraSelector = `"nodeSelector": {"node-role.kubernetes.io/infra": ""}`

func labelInfra(t *testing.T, l *lab.Lab) {
	l.RunKubectl(t, "label", "nodes", "infra-1", "infra-2", "infra-3", "node-role.kubernetes.io/infra=")
}

func patchSpec(t *testing.T, l *lab.Lab, namespace, object, spec string) {
	t.Helper()
	l.RunKubectl(t, "patch", "-n", namespace, object, "--type=merge", "-p", `{"spec": `+spec+`}`)
}

func TestArgoCDMovesAllButTheAgent(t *testing.T) {
	l := lab.Acquire(t)
	argo := l.ArgoCD(t, lab.ArgoCDOptions{Name: "a-name-that-is-too-long-for-a-stateful-set", HA: true, Agent: true})
	labelInfra(t, l)
	patchSpec(t, l, argo.Namespace, "argocd/"+argo.Name, `{"nodePlacement": {`+infraSelector+`}}`)
	argo.WaitSettled(t, argo.Namespace)
	waitForNodes(t, l, argo.Namespace, "", append(slices.Repeat([]string{"infra"}, 9), "worker")...)
	equal(t, "selector", deployment(t, l, argo.Namespace, argo.Name+"-server").Spec.Template.Spec.NodeSelector,
		map[string]string{"kubernetes.io/os": "linux", "node-role.kubernetes.io/infra": ""})

	domain := func() string {
		return l.RunKubectl(t, "get", "-n", argo.Namespace, "argocd", argo.Name, "-o=jsonpath={.spec.clusterDomain}")
	}
	equal(t, "a v1beta1 field", domain(), "cluster.local")
	patchSpec(t, l, argo.Namespace, "argocds.v1alpha1.argoproj.io/"+argo.Name, `{"server": {"replicas": 1}}`)
	equal(t, "the field after a write through v1alpha1", domain(), "")
}

func TestOldRunOnInfraMovesThePods(t *testing.T) {
	l := lab.Acquire(t)
	gitOps := l.GitOps(t, lab.GitOpsOptions{SelectorInTemplates: true})
	labelInfra(t, l)
	patchSpec(t, l, "", "gitopsservice/cluster", `{"runOnInfra": true}`)
	gitOps.WaitSettled(t, lab.GitOpsNamespace)
	waitForNodes(t, l, lab.GitOpsNamespace, "", slices.Repeat([]string{"infra"}, 8)...)

	patchSpec(t, l, lab.GitOpsNamespace, "argocd/openshift-gitops", `{"nodePlacement": {"nodeSelector": {"mine": "yes"}}}`)
	gitOps.Sync(t)
	equal(t, "the instance's selector",
		l.RunKubectl(t, "get", "-n", lab.GitOpsNamespace, "argocd/openshift-gitops", "-o=jsonpath={.spec.nodePlacement.nodeSelector}"),
		`{"node-role.kubernetes.io/infra":""}`)
}

func TestNewRunOnInfraOnlyAnnotatesTheNamespace(t *testing.T) {
	l := lab.Acquire(t)
	gitOps := l.GitOps(t, lab.GitOpsOptions{})
	labelInfra(t, l)
	l.RunKubectl(t, "annotate", "namespace", lab.GitOpsNamespace, lab.NodeSelectorAnnotation+"=earlier=yes")
	before := l.PodNodes(t, lab.GitOpsNamespace, "")
	patchSpec(t, l, "", "gitopsservice/cluster", `{"runOnInfra": true}`)
	gitOps.WaitSettled(t, lab.GitOpsNamespace)
	equal(t, "pods", l.PodNodes(t, lab.GitOpsNamespace, ""), before)

	l.RunKubectl(t, "delete", "pods", "-n", lab.GitOpsNamespace, "-l", "app.kubernetes.io/name=cluster")
	waitForNodes(t, l, lab.GitOpsNamespace, "app.kubernetes.io/name=cluster", "infra")

	patchSpec(t, l, "", "gitopsservice/cluster", `{"runOnInfra": null}`)
	gitOps.Sync(t)
	equal(t, "annotations", l.RunKubectl(t, "get", "namespace", lab.GitOpsNamespace, "-o=jsonpath={.metadata.annotations}"), "")
}

func TestOpenShiftDefaultSelectorReachesNewPods(t *testing.T) {
	l := lab.Acquire(t)
	l.OpenShift(t)
	patchSpec(t, l, "", "scheduler/cluster", `{"defaultNodeSelector": "tier=app"}`)
	admit := func(selector map[string]string) (*corev1.Pod, error) {
		return l.Client.CoreV1().Pods("default").Create(t.Context(), &corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{Name: "probe"},
			Spec:       corev1.PodSpec{NodeSelector: selector, Containers: []corev1.Container{{Name: "c", Image: "c"}}},
		}, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
	}
	pod, err := admit(map[string]string{"disk": "ssd"})
	must(t, err)
	equal(t, "selector", pod.Spec.NodeSelector, map[string]string{"disk": "ssd", "tier": "app"})
	if _, err := admit(map[string]string{"tier": "db"}); !apierrors.IsForbidden(err) {
		t.Errorf("a conflicting selector: got %v, want Forbidden", err)
	}
}
