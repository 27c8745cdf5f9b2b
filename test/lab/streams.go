package lab

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/cri-streaming/pkg/streaming/remotecommand"
	"k8s.io/utils/exec"
)

// streams is the kubelets' port, on which the API server asks for logs and runs commands.
type streams struct {
	kubelet *Kubelet
	server  *httptest.Server
	// upgraded holds the connections of commands, which the server no longer looks after.
	upgraded sync.Map
}

func (k *Kubelet) serveStreams() (*streams, error) {
	cert, key, err := k.lab.plane.authority.issueServing()
	if err != nil {
		return nil, err
	}
	pair, err := tls.X509KeyPair(cert, key)
	if err != nil {
		return nil, err
	}
	s := &streams{kubelet: k}
	routes := http.NewServeMux()
	routes.HandleFunc("/exec/{namespace}/{pod}/{container}", s.ofPod(s.exec))
	routes.HandleFunc("/containerLogs/{namespace}/{pod}/{container}", s.ofPod(s.log))
	s.server = httptest.NewUnstartedServer(routes)
	s.server.TLS = &tls.Config{Certificates: []tls.Certificate{pair}}
	s.server.Config.ErrorLog = log.New(io.Discard, "", 0)
	s.server.Config.ConnState = func(conn net.Conn, state http.ConnState) {
		if state == http.StateHijacked {
			s.upgraded.Store(conn, nil)
		}
	}
	s.server.StartTLS()
	return s, nil
}

// announce gives a node the address at which the API server finds its kubelet.
func (s *streams) announce(node *corev1.Node) {
	address := s.server.Listener.Addr().(*net.TCPAddr)
	node.Status.Addresses = []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: address.IP.String()}}
	node.Status.DaemonEndpoints.KubeletEndpoint.Port = int32(address.Port)
}

// BreakExecs closes the API server's connection for each command that is running, as a
// kubelet that restarts does. The commands go on.
func (k *Kubelet) BreakExecs() {
	for conn := range k.streams.upgraded.Range {
		k.streams.upgraded.Delete(conn)
		conn.(net.Conn).Close()
	}
}

func (s *streams) ofPod(serve func(http.ResponseWriter, *http.Request, *corev1.Pod)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		pod, exists, _ := s.kubelet.pods.GetByKey(r.PathValue("namespace") + "/" + r.PathValue("pod"))
		switch {
		case !exists:
			http.Error(w, "pod does not exist", http.StatusNotFound)
		case s.kubelet.isDead(pod.(*corev1.Pod).Spec.NodeName):
			http.Error(w, "the node is down", http.StatusBadGateway)
		default:
			serve(w, r, pod.(*corev1.Pod))
		}
	}
}

func (s *streams) log(w http.ResponseWriter, r *http.Request, pod *corev1.Pod) {
	var text string
	if run := s.kubelet.programs.runOf(pod.UID); run != nil {
		text = run.log.String()
	}
	if p := s.kubelet.processOf(pod.UID); p != nil {
		text = p.Output()
	}
	lines := slices.Collect(strings.Lines(text))
	if last, err := strconv.Atoi(r.FormValue("tailLines")); err == nil {
		lines = lines[max(0, len(lines)-last):]
	}
	_, _ = io.WriteString(w, strings.Join(lines, "")) // the reader may have gone
}

func (s *streams) exec(w http.ResponseWriter, r *http.Request, pod *corev1.Pod) {
	options, err := remotecommand.NewOptions(r)
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	remotecommand.ServeExec(w, r, executor{&s.kubelet.programs, pod}, pod.Name, string(pod.UID), r.PathValue("container"), r.URL.Query()["command"],
		options, time.Hour, remotecommand.DefaultStreamCreationTimeout, remotecommand.SupportedStreamingProtocols)
}

// An executor stands where a container runtime would.
type executor struct {
	programs *programs
	pod      *corev1.Pod
}

func (e executor) ExecInContainer(_ context.Context, _, _, container string, command []string,
	stdin io.Reader, stdout, stderr io.WriteCloser, _ bool, _ <-chan remotecommand.TerminalSize, _ time.Duration,
) error {
	call := Call{Pod: e.pod, Container: container, Command: command, Stdout: orDiscard(stdout), Stderr: orDiscard(stderr)}
	if stdin != nil {
		given, err := io.ReadAll(stdin)
		if err != nil {
			return err
		}
		call.Stdin = string(given)
	}
	if code := e.programs.exec(call); code != 0 {
		return exec.CodeExitError{Err: errors.New("exit status " + strconv.Itoa(code)), Code: code}
	}
	return nil
}

func orDiscard(w io.Writer) io.Writer {
	if w == nil {
		return io.Discard
	}
	return w
}
