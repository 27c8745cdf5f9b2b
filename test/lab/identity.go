package lab

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"path/filepath"
	"testing"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/client-go/util/keyutil"
)

const (
	// Admin is the user of [Lab.Kubeconfig], who may do anything.
	Admin = "lab-admin"

	// machinery is the group of the controllers, the scheduler and the
	// stand-ins, whose requests the audit log leaves out.
	machinery = "lab:machinery"
	masters   = "system:masters"
)

// KubeconfigForUser returns the path of a kubeconfig for a user who has only
// the rights that the test grants.
func (l *Lab) KubeconfigForUser(t testing.TB, user string, groups ...string) string {
	t.Helper()
	config, err := l.plane.configFor(user, groups...)
	must(t, err)
	path := filepath.Join(t.TempDir(), "kubeconfig")
	must(t, writeKubeconfig(path, config, metav1.NamespaceDefault))
	return path
}

// KubeconfigForServiceAccount returns the path of a kubeconfig with a token of
// an existing ServiceAccount.
func (l *Lab) KubeconfigForServiceAccount(t testing.TB, namespace, name string) string {
	t.Helper()
	token, err := l.own.typed.CoreV1().ServiceAccounts(namespace).
		CreateToken(t.Context(), name, &authenticationv1.TokenRequest{}, metav1.CreateOptions{})
	must(t, err)
	path := filepath.Join(t.TempDir(), "kubeconfig")
	must(t, writeKubeconfig(path, withToken(l.Config, token.Status.Token), namespace))
	return path
}

func (p *plane) configFor(user string, groups ...string) (*rest.Config, error) {
	cert, key, err := p.authority.issue(&x509.Certificate{
		Subject:     pkix.Name{CommonName: user, Organization: groups},
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth},
	})
	return &rest.Config{
		Host:            "https://" + loopback(p.ports.apiServer),
		TLSClientConfig: rest.TLSClientConfig{CAData: p.authority.pem, CertData: cert, KeyData: key},
		QPS:             5000,
		Burst:           10000,
	}, err
}

// machineryClients act as one of the lab's own parts. The name is also the
// field manager of their writes.
func (p *plane) machineryClients(name string) (clients, error) {
	config, err := p.configFor(name, masters, machinery)
	if err != nil {
		return clients{}, err
	}
	config.UserAgent = name
	config.WarningHandler = rest.NoWarnings{}
	return newClients(config)
}

func withToken(config *rest.Config, token string) *rest.Config {
	config = rest.AnonymousClientConfig(config)
	config.BearerToken = token
	return config
}

func writeKubeconfig(path string, config *rest.Config, namespace string) error {
	const name = "lab"
	return clientcmd.WriteToFile(clientcmdapi.Config{
		Clusters: map[string]*clientcmdapi.Cluster{name: {Server: config.Host, CertificateAuthorityData: config.CAData}},
		AuthInfos: map[string]*clientcmdapi.AuthInfo{name: {
			ClientCertificateData: config.CertData, ClientKeyData: config.KeyData, Token: config.BearerToken,
		}},
		Contexts:       map[string]*clientcmdapi.Context{name: {Cluster: name, AuthInfo: name, Namespace: namespace}},
		CurrentContext: name,
	}, path)
}

// authority signs the certificates of one lab's server and users.
type authority struct {
	cert *x509.Certificate
	key  *ecdsa.PrivateKey
	pem  []byte
}

func newAuthority() (*authority, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	a := &authority{key: key, cert: &x509.Certificate{
		Subject:               pkix.Name{CommonName: "runbook lab"},
		KeyUsage:              x509.KeyUsageCertSign,
		IsCA:                  true,
		BasicConstraintsValid: true,
	}}
	a.pem, err = a.sign(a.cert, key)
	return a, err
}

func (a *authority) issueServing() (certPEM, keyPEM []byte, err error) {
	return a.issue(&x509.Certificate{
		Subject:     pkix.Name{CommonName: "kube-apiserver"},
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
		IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		DNSNames:    []string{"localhost"},
	})
}

func (a *authority) issue(template *x509.Certificate) (certPEM, keyPEM []byte, err error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, nil, err
	}
	if keyPEM, err = keyutil.MarshalPrivateKeyToPEM(key); err != nil {
		return nil, nil, err
	}
	certPEM, err = a.sign(template, key)
	return certPEM, keyPEM, err
}

func (a *authority) sign(template *x509.Certificate, key *ecdsa.PrivateKey) ([]byte, error) {
	template.NotBefore, template.NotAfter = time.Now().Add(-time.Hour), time.Now().AddDate(1, 0, 0)
	der, err := x509.CreateCertificate(rand.Reader, template, a.cert, key.Public(), a.key)
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}), err
}
