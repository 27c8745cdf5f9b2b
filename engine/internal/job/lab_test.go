package job

import (
	"os"
	"path/filepath"
	"testing"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/runbook/runbook/test/lab"
)

func TestMain(m *testing.M) { lab.Main(m) }

func TestTheAPIServerTakesTheManifestsAsRestricted(t *testing.T) {
	l := lab.Acquire(t)
	l.Apply(t, "{apiVersion: v1, kind: Namespace, metadata: {name: shop}}")
	spec := example()
	for _, spec.Schedule = range []string{"", "0 22 29 2 *"} {
		text, err := build(t, spec).YAML()
		if err != nil {
			t.Fatal(err)
		}
		file := filepath.Join(t.TempDir(), "job.yaml")
		if err := os.WriteFile(file, text, 0o600); err != nil {
			t.Fatal(err)
		}
		l.RunKubectl(t, "apply", "-f", file)
		l.RunKubectl(t, "apply", "-f", file) // nothing immutable changes
	}

	l.RunKubectl(t, "label", "namespace", spec.StateNamespace, "pod-security.kubernetes.io/enforce=restricted")
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "trial"}, Spec: all[*batchv1.CronJob](t, build(t, spec))[0].Spec.JobTemplate.Spec.Template.Spec}
	lab.Eventually(t, func() error {
		_, err := l.Client.CoreV1().Pods(spec.StateNamespace).Create(t.Context(), pod, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		return err
	})
}
