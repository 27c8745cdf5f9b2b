package live

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/httpstream" //nolint:staticcheck // spdy.Upgrader is written in its terms
	protocols "k8s.io/apimachinery/pkg/util/remotecommand"
	"k8s.io/client-go/kubernetes/scheme"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/remotecommand"
	"k8s.io/client-go/transport/spdy"
	"k8s.io/client-go/util/exec"
	streaming "k8s.io/streaming/pkg/httpstream"

	"github.com/runbook/runbook/engine/internal/cluster"
)

var _ cluster.Containers = (*Cluster)(nil)

// CreateJob implements cluster.Containers.
func (c *Cluster) CreateJob(ctx context.Context, w cluster.Write) (*cluster.Object, error) {
	return c.Write(ctx, w)
}

// Log implements cluster.Logs. It goes around the transport, which would hold the
// whole log in memory.
func (c *Cluster) Log(ctx context.Context, of cluster.Container, lines int64, to io.Writer) error {
	core, err := corev1client.NewForConfigAndClient(c.Config, &http.Client{Transport: c.transport.watches})
	if err != nil {
		return err
	}
	log, err := core.Pods(of.Pod.Namespace).GetLogs(of.Pod.Name, &corev1.PodLogOptions{Container: of.Name, TailLines: &lines}).Stream(ctx)
	if err != nil {
		return err
	}
	defer log.Close()
	_, err = io.Copy(to, log)
	return err
}

// Exec implements cluster.Containers. It tries SPDY first, unlike kubectl: an API server
// that translates a WebSocket reports success when its connection to the node breaks.
func (c *Cluster) Exec(ctx context.Context, command cluster.Command) (int, error) {
	ctx = logr.NewContext(ctx, logr.Discard()) // client-go logs what it also returns
	pod := command.In.Pod
	s := &session{cluster: c, streams: remotecommand.StreamOptions{Stdin: command.Stdin, Stdout: command.Stdout, Stderr: command.Stderr}}
	s.address = c.clients.CoreV1().RESTClient().Post().Namespace(pod.Namespace).Resource("pods").Name(pod.Name).SubResource("exec").
		VersionedParams(&corev1.PodExecOptions{
			Container: command.In.Name, Command: command.Args, Stdin: command.Stdin != nil, Stdout: true, Stderr: true,
		}, scheme.ParameterCodec).URL()

	err := s.overSPDY(ctx)
	if !s.begun.Load() && ctx.Err() == nil && !errors.Is(err, cluster.ErrLockLost) {
		err = s.overWebSocket(ctx, err)
	}
	exit, exited := errors.AsType[exec.CodeExitError](err)
	switch {
	case exited:
		return exit.Code, nil
	case !s.begun.Load(), s.answered.Load() && says(err, notStarted):
		return 0, fmt.Errorf("%w: %w", cluster.ErrNotRun, err)
	case !s.answered.Load(), err != nil:
		return 0, brokenOff{err}
	}
	return 0, nil
}

var (
	// notStarted are a container runtime's words for a command that it could not start.
	notStarted = []string{"unable to start container process", "executable file not found"}
	// notPassedOn are an API server's, once it has accepted a WebSocket, for a node that refuses.
	notPassedOn = []string{"unable to upgrade connection", "error sending request", "error dialing backend"}
)

func says(err error, phrases []string) bool {
	return err != nil && slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(err.Error(), phrase) })
}

// A brokenOff command was started, and gave no exit code. Its cause may be nil.
type brokenOff struct{ cause error }

func (brokenOff) Is(target error) bool { return target == cluster.ErrUncertain }

func (e brokenOff) Error() string {
	const words = "the connection ended without an exit code, so the command's outcome is unknown and it may still be running"
	if e.cause == nil {
		return words
	}
	return fmt.Sprintf("%s (%v)", words, e.cause)
}

// A session is the connection of one command.
type session struct {
	cluster *Cluster
	address *url.URL
	streams remotecommand.StreamOptions
	// begun is set once the command may have started, and answered once the node has said
	// how it ended. client-go takes a connection that ends without that for a success.
	begun, answered atomic.Bool
}

// overSPDY runs the command on streams that the API server passes through unread.
func (s *session) overSPDY(ctx context.Context) error {
	transport, upgrader, err := spdy.RoundTripperFor(s.cluster.direct)
	if err != nil {
		return err
	}
	var unsent error
	noting := roundTripper(func(req *http.Request) (resp *http.Response, _ error) {
		resp, unsent = transport.RoundTrip(req)
		return resp, unsent
	})
	// Earlier versions of the protocol do not report a success.
	executor, err := remotecommand.NewSPDYExecutorForProtocols(noting, watchfulUpgrader{upgrader, s}, http.MethodPost, s.address,
		protocols.StreamProtocolV5Name, protocols.StreamProtocolV4Name)
	if err != nil {
		return err
	}
	if _, err := s.cluster.transport.hold(ctx); err != nil {
		return err
	}
	err = executor.StreamWithContext(ctx, s.streams)
	if unsent != nil {
		return unsent // err quotes the address, which holds the command in a spelling that is not masked
	}
	return err
}

// overWebSocket is for a proxy that passes no SPDY. If it cannot connect either, it fails
// with the earlier refusal, which has the server's own words.
func (s *session) overWebSocket(ctx context.Context, refusal error) error {
	executor, err := remotecommand.NewWebSocketExecutor(s.cluster.direct, http.MethodGet, s.address.String())
	if err != nil {
		return err
	}
	if _, err := s.cluster.transport.hold(ctx); err != nil {
		return err
	}
	err = executor.StreamWithContext(ctx, s.streams)
	network, ofNetwork := errors.AsType[*net.OpError](err)
	unconnected := ofNetwork && (network.Op == "dial" || network.Op == "proxyconnect")
	if unconnected || streaming.IsUpgradeFailure(err) || streaming.IsHTTPSProxyError(err) || says(err, notPassedOn) {
		return refusal
	}
	s.begun.Store(true)
	s.answered.Store(true) // a WebSocket that breaks is an error
	return err
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(req *http.Request) (*http.Response, error) { return f(req) }

// A watchfulUpgrader tells its session how far a command has come.
type watchfulUpgrader struct {
	spdy.Upgrader
	session *session
}

func (u watchfulUpgrader) NewConnection(resp *http.Response) (httpstream.Connection, error) {
	connection, err := u.Upgrader.NewConnection(resp)
	if err != nil {
		return nil, err
	}
	u.session.begun.Store(true) // the node starts the command once it has the streams
	return watchfulConnection{connection, u.session}, nil
}

type watchfulConnection struct {
	httpstream.Connection
	session *session
}

func (c watchfulConnection) CreateStream(headers http.Header) (httpstream.Stream, error) {
	stream, err := c.Connection.CreateStream(headers)
	if err == nil && headers.Get(corev1.StreamType) == corev1.StreamTypeError {
		stream = statusStream{stream, c.session}
	}
	return stream, err
}

// A statusStream is the one on which the node says how the command ended.
type statusStream struct {
	httpstream.Stream
	session *session
}

func (s statusStream) Read(p []byte) (int, error) {
	n, err := s.Stream.Read(p)
	if n > 0 {
		s.session.answered.Store(true)
	}
	return n, err
}
