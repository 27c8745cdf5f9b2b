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
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/keyutil"
)

const bootTimeout = 3 * time.Minute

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

func (l *Lab) boot(ctx context.Context) (err error) {
	if l.sandbox, err = newSandbox(); err != nil {
		return err
	}
	if l.ports, err = freePorts(); err != nil {
		return err
	}
	if l.authority, err = newAuthority(); err != nil {
		return err
	}
	l.Audit = &Audit{file: l.sandbox.path("audit.log")}
	if err := errors.Join(l.writeServerFiles(), l.connect()); err != nil {
		return err
	}
	if err := l.startEtcd(ctx); err != nil {
		return err
	}
	if err := l.StartAPIServer(ctx); err != nil {
		return err
	}
	if !l.options.NoScheduler {
		if err := l.startScheduler(); err != nil {
			return err
		}
	}
	if !l.options.NoControllers {
		if err := l.startControllers(ctx); err != nil {
			return err
		}
	}
	if !l.options.NoKubelet {
		if l.Kubelet, err = l.startKubelet(); err != nil {
			return err
		}
	}
	return l.recordBaseline(ctx)
}

func (l *Lab) writeServerFiles() error {
	cert, key, err := l.authority.issueServing()
	if err != nil {
		return err
	}
	tokenKey, err := keyutil.MakeEllipticPrivateKeyPEM()
	if err != nil {
		return err
	}
	for name, content := range map[string][]byte{
		"ca.crt": l.authority.pem, "server.crt": cert, "server.key": key, "tokens.key": tokenKey,
		"audit-policy.yaml": []byte(auditPolicy),
		"scheduler.yaml":    fmt.Appendf(nil, schedulerConfig, l.sandbox.path("kube-scheduler.kubeconfig")),
	} {
		if err := os.WriteFile(l.sandbox.path(name), content, 0o600); err != nil {
			return err
		}
	}
	return nil
}

func (l *Lab) connect() (err error) {
	if l.own, err = l.machineryClients("lab"); err != nil {
		return err
	}
	if l.Config, err = l.configFor(Admin, masters); err != nil {
		return err
	}
	config := rest.CopyConfig(l.Config)
	config.UserAgent = "lab"
	admin, err := newClients(config)
	if err != nil {
		return err
	}
	l.Client, l.Dynamic, l.Kubeconfig = admin.typed, admin.dynamic, l.sandbox.path("kubeconfig")
	return writeKubeconfig(l.Kubeconfig, l.Config, metav1.NamespaceDefault)
}

func (l *Lab) run(program string, args ...string) (*process, error) {
	cmd := exec.Command(filepath.Join(l.programs, program), args...)
	cmd.Dir = l.sandbox.dir
	// Nothing is inherited: no proxy, no kubeconfig, no ETCD_ setting. A lazy
	// collector saves time that the tests can use.
	cmd.Env = []string{"GOGC=300", "GOMEMLIMIT=4GiB"}
	return l.sandbox.start(cmd, l.sandbox.path(program+".log"))
}

func (l *Lab) runService(program string, args ...string) error {
	service, err := l.run(program, args...)
	if err == nil {
		l.services = append(l.services, service)
	}
	return err
}

func (l *Lab) startEtcd(ctx context.Context) error {
	client, peer := "http://"+loopback(l.ports.etcd), "http://"+loopback(l.ports.etcdPeer)
	err := l.runService("etcd", "--data-dir=etcd", "--unsafe-no-fsync", "--quota-backend-bytes=8000000000",
		"--heartbeat-interval=20", "--election-timeout=100",
		"--listen-client-urls="+client, "--advertise-client-urls="+client,
		"--listen-peer-urls="+peer, "--initial-advertise-peer-urls="+peer, "--initial-cluster=default="+peer)
	if err != nil {
		return err
	}
	return l.awaitBoot(ctx, "etcd", func(ctx context.Context) error {
		conn, err := new(net.Dialer).DialContext(ctx, "tcp", loopback(l.ports.etcd))
		if err != nil {
			return err
		}
		return conn.Close()
	})
}

// StartAPIServer starts the API server again after [Lab.StopAPIServer], on the
// same port, and waits until it is ready.
func (l *Lab) StartAPIServer(ctx context.Context) (err error) {
	disabled := "TaintNodesByCondition"
	if l.options.NoControllers {
		disabled += ",ServiceAccount"
	}
	l.apiServer, err = l.run("kube-apiserver",
		"--etcd-servers=http://"+loopback(l.ports.etcd),
		"--bind-address=127.0.0.1", "--secure-port="+strconv.Itoa(l.ports.apiServer),
		"--advertise-address=127.0.0.1", "--endpoint-reconciler-type=none", "--service-cluster-ip-range=10.96.0.0/16",
		"--tls-cert-file=server.crt", "--tls-private-key-file=server.key", "--client-ca-file=ca.crt",
		"--service-account-issuer=https://kubernetes.default.svc",
		"--service-account-key-file=tokens.key", "--service-account-signing-key-file=tokens.key",
		"--authorization-mode=RBAC", "--allow-privileged",
		"--enable-admission-plugins=PodTolerationRestriction,PodNodeSelector", "--disable-admission-plugins="+disabled,
		"--audit-policy-file=audit-policy.yaml", "--audit-log-path="+l.Audit.file, "--audit-log-maxsize=100000",
		"--enable-priority-and-fairness=false", "--max-requests-inflight=0", "--max-mutating-requests-inflight=0",
		"--delete-collection-workers=8", "--profiling=false")
	if err != nil {
		return err
	}
	return l.awaitBoot(ctx, "kube-apiserver", func(ctx context.Context) error {
		if err := l.own.typed.Discovery().RESTClient().Get().AbsPath("/readyz").MaxRetries(0).Do(ctx).Error(); err != nil {
			return err
		}
		for _, name := range systemNamespaces {
			if _, err := l.own.typed.CoreV1().Namespaces().Get(ctx, name, metav1.GetOptions{}); err != nil {
				return err
			}
		}
		_, err := l.own.typed.CoreV1().Services(metav1.NamespaceDefault).Get(ctx, "kubernetes", metav1.GetOptions{})
		return err
	})
}

// StopAPIServer kills the API server, which drops every connection.
func (l *Lab) StopAPIServer() {
	l.interrupted.Store(true)
	l.apiServer.kill()
}

// RestartAPIServer is [Lab.StopAPIServer] and then [Lab.StartAPIServer].
func (l *Lab) RestartAPIServer(ctx context.Context) error {
	l.StopAPIServer()
	return l.StartAPIServer(ctx)
}

// runClient starts a program that has a kubeconfig named after it.
func (l *Lab) runClient(program string, args ...string) error {
	config, err := l.configFor("system:"+program, masters, machinery)
	if err != nil {
		return err
	}
	if err := writeKubeconfig(l.sandbox.path(program+".kubeconfig"), config, metav1.NamespaceDefault); err != nil {
		return err
	}
	return l.runService(program, append(args, "--secure-port=0")...)
}

func (l *Lab) startScheduler() error {
	return l.runClient("kube-scheduler", "--config=scheduler.yaml")
}

func (l *Lab) startControllers(ctx context.Context) error {
	err := l.runClient("kube-controller-manager", "--kubeconfig=kube-controller-manager.kubeconfig",
		"--controllers="+strings.Join(controllers, "-controller,")+"-controller",
		"--leader-elect=false", "--kube-api-qps=1000", "--kube-api-burst=2000", "--root-ca-file=ca.crt")
	if err != nil {
		return err
	}
	return l.awaitBoot(ctx, "kube-controller-manager", func(ctx context.Context) error {
		core := l.own.typed.CoreV1()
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
func (l *Lab) awaitBoot(ctx context.Context, program string, ready func(context.Context) error) error {
	err := poll(ctx, bootTimeout, func(ctx context.Context) error {
		if l.failure() != nil {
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
	return l.failure()
}

// failure reports the programs that have ended.
func (l *Lab) failure() (err error) {
	for _, service := range l.services {
		err = errors.Join(err, service.failure())
	}
	if l.apiServer != nil {
		err = errors.Join(err, l.apiServer.failure())
	}
	return err
}
