// Package lab runs a Kubernetes cluster on loopback for tests and demos.
//
// etcd, the API server, the scheduler and the controller manager are the real
// programs. Kubelets and operators are stand-ins that run in this process.
// A test takes a clean cluster with [Acquire]; anything else calls [Start].
package lab

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
)

// Options leaves parts of the cluster out. The zero value runs them all.
type Options struct {
	// NoControllers also lets pods be created without a ServiceAccount, since
	// nothing would give a namespace its default one.
	NoControllers bool
	NoScheduler   bool
	NoKubelet     bool
}

// Lab is a running cluster.
type Lab struct {
	// Kubeconfig is the path of a kubeconfig for [Admin].
	Kubeconfig string
	// Config reaches the cluster as [Admin], with next to no rate limit.
	Config *rest.Config
	// Client and Dynamic are made from Config, with the user agent "lab".
	Client  kubernetes.Interface
	Dynamic dynamic.Interface
	// Kubectl is the path of a kubectl of the control plane's version.
	Kubectl string
	// Kubelet stands in for every node's kubelet. It is nil with NoKubelet.
	Kubelet *Kubelet
	// Audit reads the API server's audit log.
	Audit *Audit

	plane   *plane
	own     clients // for the lab's own requests, which are not audited
	sweeper *sweeper

	argoCD    *Operator // nil until a scenario needs it
	openShift bool      // whether StartOpenShift has run

	mu        sync.Mutex
	standIns  []func() // each stops one stand-in
	operators []*Operator
	stop      sync.Once
}

// clients are one identity's ways to the API server.
type clients struct {
	config   *rest.Config
	typed    kubernetes.Interface
	dynamic  dynamic.Interface
	metadata metadata.Interface
}

func newClients(config *rest.Config) (clients, error) {
	http, err := rest.HTTPClientFor(config)
	if err != nil {
		return clients{}, err
	}
	typed, typedErr := kubernetes.NewForConfigAndClient(config, http)
	dyn, dynamicErr := dynamic.NewForConfigAndClient(config, http)
	meta, metadataErr := metadata.NewForConfigAndClient(config, http)
	return clients{config, typed, dyn, meta}, errors.Join(typedErr, dynamicErr, metadataErr)
}

// Start boots a cluster without nodes. ctx bounds the start alone: the cluster
// runs until [Lab.Stop], or until this process ends in whatever way.
func Start(ctx context.Context, options Options) (*Lab, error) {
	programs, err := controlPlane.locate(ctx)
	if err != nil {
		return nil, fmt.Errorf("lab: %w", err)
	}
	// Another program can take a free port before ours binds it.
	for attempt := 1; ; attempt++ {
		l := &Lab{plane: &plane{options: options, programs: programs}, Kubectl: filepath.Join(programs, "kubectl")}
		err := l.boot(ctx)
		if err == nil {
			return l, nil
		}
		l.Stop()
		if !errors.Is(err, errPortTaken) || attempt == 3 {
			return nil, fmt.Errorf("lab: %w", err)
		}
	}
}

func (l *Lab) boot(ctx context.Context) (err error) {
	if err := l.plane.start(ctx); err != nil {
		return err
	}
	if err := l.connect(); err != nil {
		return err
	}
	if !l.plane.options.NoKubelet {
		if l.Kubelet, err = l.startKubelet(); err != nil {
			return err
		}
	}
	l.sweeper = &sweeper{own: l.own}
	return l.sweeper.recordBaseline(ctx)
}

func (l *Lab) connect() (err error) {
	l.own = l.plane.own
	l.Audit = &Audit{file: l.plane.sandbox.path(auditLog)}
	if l.Config, err = l.plane.configFor(Admin, masters); err != nil {
		return err
	}
	config := rest.CopyConfig(l.Config)
	config.UserAgent = "lab"
	admin, err := newClients(config)
	if err != nil {
		return err
	}
	l.Client, l.Dynamic, l.Kubeconfig = admin.typed, admin.dynamic, l.plane.sandbox.path("kubeconfig")
	return writeKubeconfig(l.Kubeconfig, l.Config, metav1.NamespaceDefault)
}

// StartAPIServer starts the API server again after [Lab.StopAPIServer], on the
// same port, and waits until it is ready.
func (l *Lab) StartAPIServer(ctx context.Context) error { return l.plane.startAPIServer(ctx) }

// StopAPIServer kills the API server, which drops every connection.
func (l *Lab) StopAPIServer() {
	l.plane.interrupted.Store(true)
	l.plane.apiServer.kill()
}

// RestartAPIServer is [Lab.StopAPIServer] and then [Lab.StartAPIServer].
func (l *Lab) RestartAPIServer(ctx context.Context) error {
	l.StopAPIServer()
	return l.StartAPIServer(ctx)
}

// Stop ends every process of the lab and removes its files.
func (l *Lab) Stop() {
	l.stop.Do(func() {
		l.stopStandIns()
		if l.Kubelet != nil {
			l.Kubelet.stop()
		}
		if l.plane.network != nil {
			l.plane.network.close()
		}
		if l.plane.sandbox != nil {
			l.plane.sandbox.close()
		}
	})
}

// Dir is the folder that holds the lab's files, the programs' logs among them.
func (l *Lab) Dir() string { return l.plane.sandbox.dir }

// onReset has stop called when the lab is next released, reset or stopped.
func (l *Lab) onReset(stop func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.standIns = append(l.standIns, stop)
}

func (l *Lab) stopStandIns() {
	l.mu.Lock()
	standIns := l.standIns
	l.standIns, l.operators = nil, nil
	l.mu.Unlock()
	for _, stop := range standIns {
		stop()
	}
}
