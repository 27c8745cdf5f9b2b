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
	"sync/atomic"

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

	options   Options
	programs  string // the folder that holds them
	sandbox   *sandbox
	authority *authority
	ports     ports
	apiServer *process
	// interrupted is set once the API server has been stopped.
	interrupted atomic.Bool
	services    []*process // etcd, the scheduler and the controller manager
	own         clients    // for the lab's own requests, which are not audited
	baseline    map[objectKey]bool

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
		l := &Lab{options: options, programs: programs, Kubectl: filepath.Join(programs, "kubectl")}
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

// Stop ends every process of the lab and removes its files.
func (l *Lab) Stop() {
	l.stop.Do(func() {
		l.stopStandIns()
		if l.Kubelet != nil {
			l.Kubelet.stop()
		}
		if l.sandbox != nil {
			l.sandbox.close()
		}
	})
}

// Dir is the folder that holds the lab's files, the programs' logs among them.
func (l *Lab) Dir() string { return l.sandbox.dir }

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
