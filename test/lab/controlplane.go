package lab

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/keyutil"
)

const (
	bootTimeout = 3 * time.Minute
	auditLog    = "audit.log"
)

// controllers leaves out node-lifecycle-controller, which would find that no
// kubelet reports, and all that has no bearing on where pods run.
var controllers = []string{
	"clusterrole-aggregation", "cronjob", "daemonset", "deployment", "disruption", "garbage-collector", "job",
	"namespace", "persistentvolume-binder", "persistentvolume-protection", "persistentvolumeclaim-protection",
	"pod-garbage-collector", "replicaset", "replicationcontroller", "resourcequota",
	"root-ca-certificate-publisher", "serviceaccount", "statefulset", "taint-eviction", "ttl-after-finished",
}

var systemNamespaces = []string{metav1.NamespaceDefault, metav1.NamespaceSystem, metav1.NamespacePublic, "kube-node-lease"}

const schedulerConfig = `apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
clientConnection: {kubeconfig: %q, qps: 1000, burst: 2000}
leaderElection: {leaderElect: false}
podMaxBackoffSeconds: 1
`

type ports struct{ etcd, etcdPeer, apiServer int }

func freePorts() (ports, error) {
	var p ports
	for _, port := range []*int{&p.etcd, &p.etcdPeer, &p.apiServer} {
		listener, err := net.Listen("tcp", loopback(0))
		if err != nil {
			return p, err
		}
		defer listener.Close() // held until all are chosen, so that they differ
		*port = listener.Addr().(*net.TCPAddr).Port
	}
	return p, nil
}

func loopback(port int) string { return "127.0.0.1:" + strconv.Itoa(port) }

// A plane is the real programs of a lab, and their files.
type plane struct {
	options   Options
	programs  string // the folder that holds them
	sandbox   *sandbox
	authority *authority
	ports     ports
	own       clients
	network   *network
	apiServer *process
	// interrupted is set once the API server has been stopped.
	interrupted atomic.Bool
	services    []*process // etcd, the scheduler and the controller manager
}

func (p *plane) start(ctx context.Context) (err error) {
	if p.sandbox, err = newSandbox(); err != nil {
		return err
	}
	if p.network, err = newNetwork(); err != nil {
		return err
	}
	if p.ports, err = freePorts(); err != nil {
		return err
	}
	if p.authority, err = newAuthority(); err != nil {
		return err
	}
	if p.own, err = p.machineryClients("lab"); err != nil {
		return err
	}
	if err := p.writeServerFiles(); err != nil {
		return err
	}
	if err := p.startEtcd(ctx); err != nil {
		return err
	}
	if err := p.startAPIServer(ctx); err != nil {
		return err
	}
	if !p.options.NoScheduler {
		if err := p.startScheduler(); err != nil {
			return err
		}
	}
	if p.options.NoControllers {
		return nil
	}
	return p.startControllers(ctx)
}

func (p *plane) writeServerFiles() error {
	cert, key, err := p.authority.issueServing()
	if err != nil {
		return err
	}
	tokenKey, err := keyutil.MakeEllipticPrivateKeyPEM()
	if err != nil {
		return err
	}
	for name, content := range map[string][]byte{
		"ca.crt": p.authority.pem, "server.crt": cert, "server.key": key, "tokens.key": tokenKey,
		"audit-policy.yaml": []byte(auditPolicy),
		"scheduler.yaml":    fmt.Appendf(nil, schedulerConfig, p.sandbox.path("kube-scheduler.kubeconfig")),
	} {
		if err := os.WriteFile(p.sandbox.path(name), content, 0o600); err != nil {
			return err
		}
	}
	return nil
}

func (p *plane) run(program string, args ...string) (*process, error) {
	cmd := exec.Command(filepath.Join(p.programs, program), args...)
	cmd.Dir = p.sandbox.dir
	// Nothing is inherited: no proxy, no kubeconfig, no ETCD_ setting. A lazy
	// collector saves time that the tests can use.
	cmd.Env = []string{"GOGC=300", "GOMEMLIMIT=4GiB"}
	if program == "kube-apiserver" {
		cmd.Env = append(cmd.Env, p.network.environment()...)
	}
	return p.sandbox.start(cmd, p.sandbox.path(program+".log"))
}

func (p *plane) runService(program string, args ...string) error {
	service, err := p.run(program, args...)
	if err == nil {
		p.services = append(p.services, service)
	}
	return err
}

func (p *plane) startEtcd(ctx context.Context) error {
	client, peer := "http://"+loopback(p.ports.etcd), "http://"+loopback(p.ports.etcdPeer)
	err := p.runService("etcd", "--data-dir=etcd", "--unsafe-no-fsync", "--quota-backend-bytes=8000000000",
		"--heartbeat-interval=20", "--election-timeout=100",
		"--listen-client-urls="+client, "--advertise-client-urls="+client,
		"--listen-peer-urls="+peer, "--initial-advertise-peer-urls="+peer, "--initial-cluster=default="+peer)
	if err != nil {
		return err
	}
	return p.awaitBoot(ctx, "etcd", func(ctx context.Context) error {
		conn, err := new(net.Dialer).DialContext(ctx, "tcp", loopback(p.ports.etcd))
		if err != nil {
			return err
		}
		return conn.Close()
	})
}

func (p *plane) startAPIServer(ctx context.Context) (err error) {
	disabled := "TaintNodesByCondition"
	if p.options.NoControllers {
		disabled += ",ServiceAccount"
	}
	p.apiServer, err = p.run("kube-apiserver",
		"--etcd-servers=http://"+loopback(p.ports.etcd),
		"--bind-address=127.0.0.1", "--secure-port="+strconv.Itoa(p.ports.apiServer),
		"--advertise-address=127.0.0.1", "--endpoint-reconciler-type=none", "--service-cluster-ip-range=10.96.0.0/16",
		"--tls-cert-file=server.crt", "--tls-private-key-file=server.key", "--client-ca-file=ca.crt",
		"--service-account-issuer=https://kubernetes.default.svc",
		"--service-account-key-file=tokens.key", "--service-account-signing-key-file=tokens.key",
		"--authorization-mode=RBAC", "--allow-privileged",
		"--enable-admission-plugins=PodTolerationRestriction,PodNodeSelector", "--disable-admission-plugins="+disabled,
		"--audit-policy-file=audit-policy.yaml", "--audit-log-path="+p.sandbox.path(auditLog), "--audit-log-maxsize=100000",
		"--enable-priority-and-fairness=false", "--max-requests-inflight=0", "--max-mutating-requests-inflight=0",
		"--delete-collection-workers=8", "--profiling=false")
	if err != nil {
		return err
	}
	return p.awaitBoot(ctx, "kube-apiserver", func(ctx context.Context) error {
		if err := p.own.typed.Discovery().RESTClient().Get().AbsPath("/readyz").MaxRetries(0).Do(ctx).Error(); err != nil {
			return err
		}
		for _, name := range systemNamespaces {
			if _, err := p.own.typed.CoreV1().Namespaces().Get(ctx, name, metav1.GetOptions{}); err != nil {
				return err
			}
		}
		_, err := p.own.typed.CoreV1().Services(metav1.NamespaceDefault).Get(ctx, "kubernetes", metav1.GetOptions{})
		return err
	})
}

// runClient starts a program that has a kubeconfig named after it.
func (p *plane) runClient(program string, args ...string) error {
	config, err := p.configFor("system:"+program, masters, machinery)
	if err != nil {
		return err
	}
	if err := writeKubeconfig(p.sandbox.path(program+".kubeconfig"), config, metav1.NamespaceDefault); err != nil {
		return err
	}
	return p.runService(program, append(args, "--secure-port=0")...)
}

func (p *plane) startScheduler() error {
	return p.runClient("kube-scheduler", "--config=scheduler.yaml")
}

func (p *plane) startControllers(ctx context.Context) error {
	err := p.runClient("kube-controller-manager", "--kubeconfig=kube-controller-manager.kubeconfig",
		"--controllers="+strings.Join(controllers, "-controller,")+"-controller",
		"--leader-elect=false", "--kube-api-qps=1000", "--kube-api-burst=2000", "--root-ca-file=ca.crt")
	if err != nil {
		return err
	}
	return p.awaitBoot(ctx, "kube-controller-manager", func(ctx context.Context) error {
		core := p.own.typed.CoreV1()
		for _, namespace := range systemNamespaces {
			_, accountErr := core.ServiceAccounts(namespace).Get(ctx, "default", metav1.GetOptions{})
			_, rootErr := core.ConfigMaps(namespace).Get(ctx, "kube-root-ca.crt", metav1.GetOptions{})
			if err := cmp.Or(accountErr, rootErr); err != nil {
				return err
			}
		}
		return nil
	})
}

// awaitBoot polls ready, and gives up at once if a program ends.
func (p *plane) awaitBoot(ctx context.Context, program string, ready func(context.Context) error) error {
	err := poll(ctx, bootTimeout, func(ctx context.Context) error {
		if p.failure() != nil {
			return nil
		}
		// A stranger on our port need not answer.
		ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
		defer cancel()
		return ready(ctx)
	})
	if err != nil {
		return fmt.Errorf("%s is not ready: %w", program, err)
	}
	return p.failure()
}

// failure reports the programs that have ended.
func (p *plane) failure() (err error) {
	for _, service := range p.services {
		err = errors.Join(err, service.failure())
	}
	if p.apiServer != nil {
		err = errors.Join(err, p.apiServer.failure())
	}
	return err
}
