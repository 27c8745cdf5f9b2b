package proxy_test

import (
	"net/http"
	"os"
	"path/filepath"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/runbook/runbook/test/lab"
	"github.com/runbook/runbook/test/proxy"
)

func TestMain(m *testing.M) { lab.Main(m) }

func configMaps(t *testing.T, kubeconfig string) corev1client.ConfigMapInterface {
	t.Helper()
	config, err := clientcmd.BuildConfigFromFlags("", kubeconfig)
	if err != nil {
		t.Fatal(err)
	}
	return corev1client.NewForConfigOrDie(config).ConfigMaps("default")
}

func TestProxy(t *testing.T) {
	l := lab.Acquire(t)
	create := func(t *testing.T, name string, hooks proxy.Hooks) (stored bool, err error) {
		client := configMaps(t, proxy.Start(t, l.Kubeconfig, hooks).Kubeconfig)
		_, err = client.Create(t.Context(), &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: name}}, metav1.CreateOptions{})
		_, missing := l.Client.CoreV1().ConfigMaps("default").Get(t.Context(), name, metav1.GetOptions{})
		return missing == nil, err
	}

	t.Run("a fault before a write keeps it from the server", func(t *testing.T) {
		stored, err := create(t, "refused", proxy.Hooks{Before: func(r *proxy.Request) proxy.Fault {
			if !r.Writes() || r.String() != "create configmaps/default" {
				t.Errorf("the hook saw %s, writes: %t", r, r.Writes())
			}
			return proxy.Status(http.StatusServiceUnavailable)
		}})
		if stored || !apierrors.IsServiceUnavailable(err) {
			t.Errorf("stored: %t, error: %v", stored, err)
		}
	})
	t.Run("a fault after a write loses only the reply", func(t *testing.T) {
		stored, err := create(t, "lost", proxy.Hooks{After: func(*proxy.Request, int) proxy.Fault { return proxy.Drop }})
		if !stored || err == nil {
			t.Errorf("stored: %t, error: %v", stored, err)
		}
	})
	t.Run("a watch streams until its connection is closed", func(t *testing.T) {
		p := proxy.Start(t, l.Kubeconfig, proxy.Hooks{})
		events, err := configMaps(t, p.Kubeconfig).Watch(t.Context(), metav1.ListOptions{})
		if err != nil {
			t.Fatal(err)
		}
		if _, open := <-events.ResultChan(); !open {
			t.Error("the watch gave no event")
		}
		p.CloseConnections()
		for range events.ResultChan() {
		}
	})
	t.Run("the server judges a client's own token", func(t *testing.T) {
		file := filepath.Join(t.TempDir(), "token")
		if err := os.WriteFile(file, []byte("expired"), 0o600); err != nil {
			t.Fatal(err)
		}
		client := configMaps(t, proxy.Start(t, l.Kubeconfig, proxy.Hooks{}).KubeconfigWithTokenFile(file))
		if _, err := client.List(t.Context(), metav1.ListOptions{}); !apierrors.IsUnauthorized(err) {
			t.Errorf("want Unauthorized, got %v", err)
		}
	})
}
