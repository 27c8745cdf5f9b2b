package release

import (
	"context"
	"fmt"
	"io"
	"log"
	"log/slog"
	"net/http"
	"sync"

	"helm.sh/helm/v4/pkg/kube"
	"helm.sh/helm/v4/pkg/storage"
	"helm.sh/helm/v4/pkg/storage/driver"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/discovery/cached/memory"
	corev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/restmapper"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/klog/v2"
)

// fieldManager is the helm command's name in managedFields. Under any other,
// our fields and those of the user's next upgrade would conflict.
const fieldManager = "helm"

var adoptFieldManager = sync.OnceFunc(func() { kube.ManagedFieldsManager = fieldManager })

// Client works on the releases of one cluster, stored in Secrets as Helm does
// by default. It is safe for concurrent use.
type Client struct{ config *rest.Config }

// New returns a client that makes every request to the cluster through config.
func New(config *rest.Config) *Client {
	adoptFieldManager()
	return &Client{config: config}
}

// session is the connection for one call. Most of Helm takes no context, so
// the session ties each request to the call's.
type session struct {
	ctx       context.Context
	ref       Ref
	config    *rest.Config
	discovery discovery.CachedDiscoveryInterface
	mapper    meta.RESTMapper
	kube      *kube.Client
	store     *storage.Storage
	close     func()
}

func (c *Client) open(ctx context.Context, ref Ref) (*session, error) {
	if ref.Namespace == "" || ref.Name == "" {
		return nil, fmt.Errorf("%s: give both a name and a namespace", ref)
	}
	ctx, cancel := context.WithCancel(klog.NewContext(ctx, klog.Logger{}))
	config := rest.CopyConfig(c.config)
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return boundTransport{ctx, next} })
	// The server's warnings quote the objects that were sent, so only Check collects them.
	config.WarningHandler, config.WarningHandlerWithContext = nil, rest.NoWarnings{}

	core, err := corev1.NewForConfig(config)
	if err != nil {
		cancel()
		return nil, fmt.Errorf("%s: %w", ref, err)
	}
	served, err := discovery.NewDiscoveryClientForConfig(config)
	if err != nil {
		cancel()
		return nil, fmt.Errorf("%s: %w", ref, err)
	}
	secrets := driver.NewSecrets(core.Secrets(ref.Namespace))
	secrets.SetLogger(slog.DiscardHandler)

	s := &session{ctx: ctx, ref: ref, config: config, store: storage.Init(secrets)}
	s.discovery = memory.NewMemCacheClient(served)
	s.mapper = restmapper.NewDeferredDiscoveryRESTMapper(s.discovery)
	s.kube = kube.New(s)
	s.kube.Namespace = ref.Namespace
	s.kube.SetLogger(slog.DiscardHandler)
	unmute := mute()
	s.close = func() { cancel(); unmute() }
	return s, nil
}

// ToRESTConfig and the three methods below make a session Helm's source of clients.
func (s *session) ToRESTConfig() (*rest.Config, error) { return rest.CopyConfig(s.config), nil }

func (s *session) ToDiscoveryClient() (discovery.CachedDiscoveryInterface, error) {
	return s.discovery, nil
}

func (s *session) ToRESTMapper() (meta.RESTMapper, error) { return s.mapper, nil }

func (s *session) ToRawKubeConfigLoader() clientcmd.ClientConfig {
	return clientcmd.NewDefaultClientConfig(*clientcmdapi.NewConfig(), &clientcmd.ConfigOverrides{})
}

// boundTransport ends requests in flight when ctx ends, and starts none after.
type boundTransport struct {
	ctx  context.Context
	next http.RoundTripper
}

func (t boundTransport) RoundTrip(req *http.Request) (*http.Response, error) {
	if err := t.ctx.Err(); err != nil {
		if req.Body != nil {
			req.Body.Close()
		}
		return nil, err
	}
	// The response's body outlives this call; closing the session frees the context.
	ctx, cancel := context.WithCancel(t.ctx)
	context.AfterFunc(req.Context(), cancel)
	return t.next.RoundTrip(req.WithContext(ctx))
}

var muted struct {
	sync.Mutex
	callers int
	output  io.Writer
}

// mute silences the standard logger until its result is called. Helm prints
// warnings there that quote values, and has no setting for them.
func mute() (unmute func()) {
	muted.Lock()
	defer muted.Unlock()
	muted.callers++
	if muted.callers == 1 {
		muted.output = log.Writer()
		log.SetOutput(io.Discard)
	}
	return func() {
		muted.Lock()
		defer muted.Unlock()
		muted.callers--
		if muted.callers == 0 {
			log.SetOutput(muted.output)
		}
	}
}
