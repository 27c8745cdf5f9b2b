// Package live is the Cluster interface on a real API server, which lets no write
// through without the lock. It sits out a server's passing faults, and leaves every
// decision to its caller.
package live

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
	_ "k8s.io/client-go/plugin/pkg/client/auth" // the logins that kubectl has

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/version"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
	clienttransport "k8s.io/client-go/transport"

	"github.com/runbook/runbook/engine/internal/backoff"
	"github.com/runbook/runbook/engine/internal/cluster"
	"github.com/runbook/runbook/engine/internal/journal"
)

// contactTimeout bounds the first request, which shows whether there is a cluster.
const contactTimeout = 8 * time.Second

var errSilent = errors.New("did not answer")

// A Cluster is a connection to an API server. It is safe for concurrent use, and
// can change nothing until WriteUnder has given it a lock.
type Cluster struct {
	// Config leads through the same retries and the same lock.
	Config *rest.Config
	// Version is the server's.
	Version string

	transport *transport
	ahead     lookahead
	// direct goes around the transport, for a command: that is a stream, and is never repeated.
	direct   *rest.Config
	clients  kubernetes.Interface
	dynamic  dynamic.Interface
	metadata metadata.Interface
	protobuf rest.Interface

	mu      sync.Mutex
	catalog cluster.Catalog
	// down holds the aggregated APIs that did not answer when the catalog was read.
	down    map[schema.GroupVersion]error
	schemas map[string]map[string]*cluster.Schema // by apiVersion and kind
	// defined is when a CRD was last written, in Unix nanoseconds.
	defined atomic.Int64
	// almighty is until when the user is taken to have every right, in the same unit.
	almighty atomic.Int64
	// nodes is the most that a list has given.
	nodes   atomic.Int64
	denials sync.Map // a pod's UID to its latest denial
	leases  sync.Map // a namespace to the UID of its Lease
}

var _ cluster.Cluster = (*Cluster)(nil)

// Connect fails within seconds if there is no usable cluster.
func Connect(ctx context.Context, config *rest.Config, userAgent string) (*Cluster, error) {
	c, err := newCluster(config, userAgent)
	if err != nil {
		return nil, fmt.Errorf("the connection settings cannot be used: %w; check the kubeconfig", err)
	}
	go func() { _, _ = c.Catalog(ctx) }() // nearly every command needs it, and asks again if this fails
	info, err := c.contact(ctx)
	if errors.Is(err, context.DeadlineExceeded) && (config.ExecProvider != nil || config.AuthProvider != nil) {
		info, err = c.contact(ctx) // the time may have gone on a login, which is now kept
	}
	if request, ok := errors.AsType[*url.Error](err); ok {
		err = request.Err
	}
	switch {
	case apierrors.IsUnauthorized(err):
		return nil, fmt.Errorf("the cluster at %s does not accept the credentials; log in again, or check the kubeconfig's user", config.Host)
	case errors.Is(err, context.DeadlineExceeded):
		return nil, fmt.Errorf("the cluster at %s %w within %s; check the address, and the network or VPN", config.Host, errSilent, contactTimeout)
	case err != nil:
		return nil, fmt.Errorf("cannot reach the cluster at %s: %w; check the kubeconfig and its context", config.Host, err)
	}
	c.Version = info.GitVersion
	c.transport.connected.Store(true)
	return c, nil
}

func (c *Cluster) contact(ctx context.Context) (info version.Info, _ error) {
	ctx, cancel := context.WithTimeout(ctx, contactTimeout)
	defer cancel()
	answer, err := c.clients.Discovery().RESTClient().Get().AbsPath("/version").Do(ctx).Raw()
	if err != nil {
		return info, err
	}
	err = json.Unmarshal(answer, &info)
	return info, err
}

func newCluster(given *rest.Config, userAgent string) (*Cluster, error) {
	given = rest.CopyConfig(given)
	given.UserAgent, given.DisableCompression = userAgent, isLoopback(given.Host)
	if file := given.BearerTokenFile; file != "" {
		// Unlike client-go's default, this reads the file again as soon as its token is refused.
		given.BearerToken, given.BearerTokenFile = "", ""
		given.Wrap(clienttransport.ResettableTokenSourceWrapTransport(clienttransport.NewCachedFileTokenSource(file)))
	}
	watches, err := rest.TransportFor(given)
	if err != nil {
		return nil, err
	}
	given.NextProtos = []string{"http/1.1"}
	requests, err := rest.TransportFor(given)
	if err != nil {
		return nil, err
	}
	server, _, err := rest.DefaultServerUrlFor(given)
	if err != nil {
		return nil, err
	}
	c := &Cluster{direct: given, transport: &transport{requests: requests, watches: watches}, schemas: map[string]map[string]*cluster.Schema{}}
	c.Config = &rest.Config{Host: server.String(), Transport: c.transport, UserAgent: userAgent, QPS: -1, WarningHandlerWithContext: forwarder{}}
	client := &http.Client{Transport: c.transport}

	binary := rest.CopyConfig(c.Config)
	binary.NegotiatedSerializer = scheme.Codecs.WithoutConversion()
	binary.ContentType, binary.AcceptContentTypes = runtime.ContentTypeProtobuf, runtime.ContentTypeProtobuf+","+runtime.ContentTypeJSON
	var errs [4]error
	c.protobuf, errs[0] = rest.UnversionedRESTClientForConfigAndClient(binary, client)
	c.clients, errs[1] = kubernetes.NewForConfigAndClient(c.Config, client)
	c.dynamic, errs[2] = dynamic.NewForConfigAndClient(c.Config, client)
	c.metadata, errs[3] = metadata.NewForConfigAndClient(c.Config, client)
	return c, errors.Join(errs[:]...)
}

// isLoopback reports whether compression would cost more than it saves.
func isLoopback(host string) bool {
	server, err := url.Parse(host)
	return err == nil && (server.Hostname() == "127.0.0.1" || server.Hostname() == "localhost" || server.Hostname() == "::1")
}

// Identity says which cluster this is. Its ID is empty if it may not be read.
func (c *Cluster) Identity(ctx context.Context) (journal.Cluster, error) {
	identity := journal.Cluster{Server: c.Config.Host, Version: c.Version}
	if server, err := url.Parse(c.Config.Host); err == nil {
		identity.Server = server.Redacted()
	}
	namespace, err := c.clients.CoreV1().Namespaces().Get(ctx, metav1.NamespaceSystem, metav1.GetOptions{})
	if err == nil {
		identity.ID = string(namespace.UID)
	}
	return identity, ignore(err, apierrors.IsForbidden, apierrors.IsNotFound)
}

// User returns who the server takes us for, or nobody if it will not say.
func (c *Cluster) User(ctx context.Context) (authenticationv1.UserInfo, error) {
	review, err := c.clients.AuthenticationV1().SelfSubjectReviews().Create(ctx, &authenticationv1.SelfSubjectReview{}, metav1.CreateOptions{})
	if err != nil {
		return authenticationv1.UserInfo{}, ignore(err, apierrors.IsForbidden, apierrors.IsNotFound)
	}
	return review.Status.UserInfo, nil
}

func ignore(err error, harmless ...func(error) bool) error {
	for _, is := range harmless {
		if is(err) {
			return nil
		}
	}
	return err
}

// Store returns the journals in a namespace.
func (c *Cluster) Store(namespace string) *journal.Store {
	return &journal.Store{
		Namespace: namespace,
		Secrets:   c.clients.CoreV1().Secrets(namespace),
		Metadata:  c.metadata.Resource(cluster.Secrets.GVR()).Namespace(namespace),
	}
}

// Pause implements cluster.Cluster.
func (c *Cluster) Pause(ctx context.Context, d time.Duration) error { return backoff.Sleep(ctx, d) }

// PossibleNodes implements cluster.Reader.
func (c *Cluster) PossibleNodes(pod *corev1.Pod) []string { return []string{pod.Spec.NodeName} }

// Admit implements cluster.Reader.
func (c *Cluster) Admit(ctx context.Context, pod *corev1.Pod) (*corev1.Pod, error) {
	return c.clients.CoreV1().Pods(pod.Namespace).Create(ctx, pod, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
}

// Transient reports whether a request that failed may succeed later as it is.
func Transient(err error) bool {
	if status, ok := errors.AsType[*apierrors.StatusError](err); ok {
		code := status.Status().Code
		return code >= http.StatusInternalServerError || code == http.StatusTooManyRequests || code == http.StatusRequestTimeout
	}
	_, ofNetwork := errors.AsType[*net.OpError](err)
	_, ofRequest := errors.AsType[*url.Error](err)
	return ofNetwork || errors.Is(err, errSilent) || ofRequest && !errors.Is(err, cluster.ErrLockLost)
}
