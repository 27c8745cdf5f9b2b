package lab_test

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/runbook/runbook/test/lab"
)

func TestMain(m *testing.M) {
	if os.Getenv(envVictim) != "" {
		holdLab()
		return
	}
	lab.Main(m)
}

const web = `
apiVersion: apps/v1
kind: Deployment
metadata: {name: web, namespace: shop}
spec:
  replicas: 2
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec: {containers: [{name: web, image: web}]}
`

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

// waitUnsettled waits until the namespace is unsettled for the given reason.
func waitUnsettled(t *testing.T, l *lab.Lab, namespace, reason string) {
	t.Helper()
	lab.Eventually(t, func() error {
		if err := l.Settled(t.Context(), namespace); err == nil || !strings.Contains(err.Error(), reason) {
			return errors.Join(fmt.Errorf("%s is not unsettled with %q", namespace, reason), err)
		}
		return nil
	})
}

func TestResetLeavesAnEmptyCluster(t *testing.T) {
	l := lab.Acquire(t)
	inventory := func() string {
		return l.RunKubectl(t, "get", "-A", "-o", "name", "nodes,namespaces,pods,deployments,replicasets,configmaps,pdb,pvc,crds,clusterroles")
	}
	empty := inventory()
	for range 2 {
		l.AddNodes(t, lab.Nodes("a", "b")...)
		l.Apply(t, web+`---
{apiVersion: v1, kind: ConfigMap, metadata: {name: held, finalizers: [example.com/hold]}}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: extra}}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: web, namespace: shop}
spec: {minAvailable: 2, selector: {matchLabels: {app: web}}}
`)
		l.WaitSettled(t, "shop")
		must(t, l.Reset(t.Context()))
		equal(t, "objects", inventory(), empty)
	}
}

func TestKubeletHoldsPodsUntilTheRuleIsLifted(t *testing.T) {
	l := lab.Acquire(t)
	l.AddNodes(t, lab.Nodes("a")...)
	l.Kubelet.SetRule(func(*corev1.Pod) lab.Behaviour { return lab.Behaviour{ReadyAfter: lab.Never} })
	l.Apply(t, web)
	waitUnsettled(t, l, "shop", "is Running and not Ready")

	l.Kubelet.SetRule(func(*corev1.Pod) lab.Behaviour { return lab.Behaviour{EndAfter: lab.Never} })
	l.WaitSettled(t, "shop", "web")
	must(t, l.Client.CoreV1().Pods("shop").DeleteCollection(t.Context(), metav1.DeleteOptions{}, metav1.ListOptions{}))
	waitUnsettled(t, l, "shop", "is being deleted")

	l.Kubelet.SetRule(nil)
	l.WaitSettled(t, "shop")
}

func TestAuditTellsWritesFromDryRunsAndTaints(t *testing.T) {
	l := lab.Acquire(t)
	l.AddNodes(t, lab.Nodes("a")...)
	l.Apply(t, `{apiVersion: v1, kind: Pod, metadata: {name: lone}, spec: {containers: [{name: c, image: c}]}}`)
	l.WaitSettled(t, "default")

	must(t, l.Client.CoreV1().Pods("default").Delete(t.Context(), "lone", metav1.DeleteOptions{DryRun: []string{metav1.DryRunAll}}))
	l.RunKubectl(t, "taint", "node", "a", "gone:NoExecute")
	equal(t, "writes", fmt.Sprint(l.Audit.Writes(t)), "[delete pods/default/lone (dry run) 200 patch nodes/a 200]")
	equal(t, "stored", fmt.Sprint(l.Audit.All(t).By("kubectl").Stored()), "[patch nodes/a 200]")
	lab.Eventually(t, func() error {
		if deleted := l.Audit.All(t).TaintDeletions(); len(deleted) == 0 || deleted[0].Name != "lone" {
			return fmt.Errorf("taints deleted %v", deleted)
		}
		return nil
	})
}

func TestIdentitiesHaveOnlyWhatIsGranted(t *testing.T) {
	l := lab.Acquire(t)
	l.Apply(t, `
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: view, namespace: shop}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: view}
subjects: [{kind: User, name: ada}, {kind: ServiceAccount, name: default, namespace: shop}]
`)
	for _, kubeconfig := range []string{l.KubeconfigForUser(t, "ada"), l.KubeconfigForServiceAccount(t, "shop", "default")} {
		config, err := clientcmd.BuildConfigFromFlags("", kubeconfig)
		must(t, err)
		core := kubernetes.NewForConfigOrDie(config).CoreV1()
		lab.Eventually(t, func() error {
			_, err := core.Pods("shop").List(t.Context(), metav1.ListOptions{})
			return err
		})
		if _, err := core.Nodes().List(t.Context(), metav1.ListOptions{}); !apierrors.IsForbidden(err) {
			t.Errorf("listing nodes: got %v, want Forbidden", err)
		}
	}
}

func TestClusterWorksAfterARestart(t *testing.T) {
	l := lab.Acquire(t)
	l.AddNodes(t, lab.Nodes("a")...)
	must(t, l.RestartAPIServer(t.Context()))
	l.Apply(t, web)
	l.WaitSettled(t, "shop")
}

func TestBareAPIServerStoresPodsAndRunsNone(t *testing.T) {
	if testing.Short() {
		t.Skip("needs the lab")
	}
	l, err := lab.Start(t.Context(), lab.Options{NoControllers: true, NoScheduler: true, NoKubelet: true})
	must(t, err)
	defer l.Stop()
	l.AddNodes(t, lab.Nodes("a")...)
	l.RunKubectl(t, "run", "lone", "--image=c")
	equal(t, "pods", l.PodNodes(t, "", ""), map[string]string{"lone": ""})
}

func TestAFolderWithoutAProgramIsRefused(t *testing.T) {
	t.Setenv(lab.EnvBin, t.TempDir())
	if _, err := lab.Start(t.Context(), lab.Options{}); !errors.Is(err, os.ErrNotExist) || !strings.Contains(err.Error(), lab.EnvBin) {
		t.Errorf("got %v, want the variable and the missing file named", err)
	}
}
