package incluster_test

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/runbook/runbook/test/drive"
	"github.com/runbook/runbook/test/lab"
)

func TestEveryLoginOfKubectlWorks(t *testing.T) {
	l := lab.Acquire(t)
	l.RunKubectl(t, "create", "clusterrolebinding", "robot", "--clusterrole=cluster-admin", "--serviceaccount=default:default")
	token := strings.TrimSpace(l.RunKubectl(t, "create", "token", "default"))
	credential := fmt.Sprintf(`{"apiVersion": "client.authentication.k8s.io/v1", "kind": "ExecCredential", "status": {"token": %q}}`, token)
	plugin := func(script string) *clientcmdapi.AuthInfo {
		return &clientcmdapi.AuthInfo{Exec: &clientcmdapi.ExecConfig{
			APIVersion: "client.authentication.k8s.io/v1", InteractiveMode: clientcmdapi.NeverExecInteractiveMode,
			Command: "sh", Args: []string{"-c", script, credential},
		}}
	}
	for name, login := range map[string]*clientcmdapi.AuthInfo{
		"token":      {Token: token},
		"token-file": {TokenFile: drive.File(t, "token", token)},
		"exec":       plugin(`echo "$0"`),
		// As long as a person takes in a browser, which is longer than a server may take.
		"slow-exec": plugin(`sleep 9; echo "$0"`),
		// A token that has not expired is used without asking its issuer.
		"oidc": {AuthProvider: &clientcmdapi.AuthProviderConfig{Name: "oidc", Config: map[string]string{
			"id-token": token, "client-id": "lab", "idp-issuer-url": l.Config.Host,
		}}},
	} {
		t.Run(name, func(t *testing.T) {
			config, err := clientcmd.LoadFromFile(l.Kubeconfig)
			if err != nil {
				t.Fatal(err)
			}
			config.AuthInfos[config.Contexts[config.CurrentContext].AuthInfo] = login
			user := drive.User{T: t, Kubeconfig: filepath.Join(t.TempDir(), "kubeconfig")}
			if err := clientcmd.WriteToFile(*config, user.Kubeconfig); err != nil {
				t.Fatal(err)
			}
			runbook := drive.Runbook(t, "steps: [{name: Label, label: {resource: namespaces, name: default, set: {"+name+": works}}}]")
			user.JSON(0, "run", runbook, "--yes").Says("system:serviceaccount:default:default")
		})
	}
}
