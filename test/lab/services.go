package lab

import (
	"fmt"
	"net"
	"net/http"
	"regexp"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// readyPath is answered by the network itself, so that a test's handler sees only the test's requests.
const readyPath = "/lab-ready"

// A network stands in for the pods' addresses. Kubernetes allows no endpoint on loopback, so
// the API server has this as its HTTP proxy, and never dials such an address itself.
type network struct {
	address  string
	server   *http.Server
	handlers sync.Map // by a Service's namespace and name
}

func newNetwork() (*network, error) {
	listener, err := net.Listen("tcp", loopback(0))
	if err != nil {
		return nil, err
	}
	n := &network{address: listener.Addr().String()}
	n.server = &http.Server{Handler: n, ReadHeaderTimeout: time.Minute}
	go n.server.Serve(listener) //nolint:errcheck // it ends with close
	return n, nil
}

func (n *network) close() { n.server.Close() }

// environment leaves webhooks and aggregated APIs as they are.
func (n *network) environment() []string {
	return []string{"HTTP_PROXY=http://" + n.address, "HTTPS_PROXY=http://" + n.address, "NO_PROXY=.svc,10.96.0.0/16"}
}

// proxiedService finds the Service in the path that the API server was asked for. The request's
// own host is no help, since it is still the API server's.
var proxiedService = regexp.MustCompile(`^/api/v1/namespaces/([^/]+)/services/([^/:]+).*`)

func (n *network) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	handler, known := n.handlers.Load(proxiedService.ReplaceAllString(r.Header.Get("X-Forwarded-Uri"), "$1/$2"))
	switch {
	case !known:
		http.Error(w, "the lab serves nothing there", http.StatusBadGateway)
	case r.URL.Path != readyPath:
		handler.(http.Handler).ServeHTTP(w, r)
	}
}

const serviceManifests = `
apiVersion: v1
kind: Service
metadata: {namespace: %[1]s, name: %[2]s}
spec: {ports: [{name: http, port: %[3]d}]}
---
apiVersion: v1
kind: Pod
metadata: {namespace: %[1]s, name: %[2]s-endpoint}
spec: {schedulerName: none, containers: [{name: main, image: none}]}
---
apiVersion: v1
kind: Endpoints
metadata: {namespace: %[1]s, name: %[2]s}
subsets:
- addresses: [{ip: %[4]s, targetRef: {kind: Pod, namespace: %[1]s, name: %[2]s-endpoint}}]
  ports: [{name: http, port: 80}]
---
apiVersion: discovery.k8s.io/v1
kind: EndpointSlice
metadata: {namespace: %[1]s, name: %[2]s, labels: {kubernetes.io/service-name: %[2]s}}
addressType: IPv4
endpoints: [{addresses: [%[4]s], conditions: {ready: true}, targetRef: {kind: Pod, namespace: %[1]s, name: %[2]s-endpoint}}]
ports: [{name: http, port: 80}]`

// Serve creates a Service whose port, named http, the API server's proxy passes on to the
// handler. The proxy demands a pod behind it, so there is a finished one, NAME-endpoint.
func (l *Lab) Serve(t testing.TB, namespace, name string, port int, handler http.Handler) {
	t.Helper()
	const ip = "203.0.113.1" // from a range for documentation
	handlers := &l.plane.network.handlers
	handlers.Store(namespace+"/"+name, handler)
	t.Cleanup(func() { handlers.Delete(namespace + "/" + name) })
	l.Apply(t, fmt.Sprintf(serviceManifests, namespace, name, port, ip))

	core := l.own.typed.CoreV1()
	Eventually(t, func() error {
		pod, err := core.Pods(namespace).Get(t.Context(), name+"-endpoint", metav1.GetOptions{})
		if err != nil {
			return err
		}
		pod.Status.Phase, pod.Status.PodIP, pod.Status.PodIPs = corev1.PodSucceeded, ip, []corev1.PodIP{{IP: ip}}
		_, err = core.Pods(namespace).UpdateStatus(t.Context(), pod, metav1.UpdateOptions{})
		return err
	})
	Eventually(t, func() error {
		_, err := core.Services(namespace).ProxyGet("", name, "http", readyPath, nil).DoRaw(t.Context())
		return err
	})
}
