package lab

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/utils/ptr"
)

// ConfineImage is RunImage under bubblewrap, as a container runtime would run an image that
// holds the binary alone. The process is the first of its own PID namespace, is not root, and
// sees nothing but its mounts. It has the pod's in-cluster configuration, and no kubeconfig.
func (k *Kubelet) ConfineImage(image, binary string) {
	k.RunImage(image, binary)
	k.confined.Store(image, true)
}

func (k *Kubelet) isConfined(pod *corev1.Pod) bool {
	_, is := k.confined.Load(pod.Spec.Containers[0].Image)
	return is
}

var bubblewrap = toolset{condaCache: "conda-bubblewrap", condaPackages: []string{"bubblewrap"}, goPackages: map[string]string{"bwrap": ""}}

// Bubblewrap returns the path of bwrap: the one on the PATH, or else conda-forge's.
func Bubblewrap(ctx context.Context) (string, error) {
	if path, err := exec.LookPath("bwrap"); err == nil {
		return path, nil
	}
	dir, err := bubblewrap.cached(ctx)
	if err != nil {
		return "", fmt.Errorf("lab: %w; install bubblewrap", err)
	}
	return filepath.Join(dir, "bwrap"), nil
}

func (c container) confined(ctx context.Context, binary string, access *rest.Config) (*exec.Cmd, error) {
	bwrap, err := Bubblewrap(ctx)
	if err != nil {
		return nil, err
	}
	server, err := url.Parse(access.Host)
	if err != nil {
		return nil, err
	}
	if err := c.mountServiceAccount(access); err != nil {
		return nil, err
	}
	cmd := exec.Command(bwrap, "--unshare-user", "--uid", "65532", "--gid", "65532", "--unshare-pid", "--as-pid-1",
		"--unshare-uts", "--hostname", c.pod.Name, "--die-with-parent", "--cap-drop", "ALL",
		"--proc", "/proc", "--dev", "/dev", "--ro-bind", binary, "/entrypoint")
	for _, mount := range c.VolumeMounts {
		bind := "--bind"
		if mount.ReadOnly {
			bind = "--ro-bind"
		}
		cmd.Args = append(cmd.Args, bind, filepath.Join(c.root, mount.MountPath), mount.MountPath)
	}
	if security := c.SecurityContext; security != nil && ptr.Deref(security.ReadOnlyRootFilesystem, false) {
		cmd.Args = append(cmd.Args, "--remount-ro", "/")
	}
	cmd.Args = slices.Concat(cmd.Args, []string{"--chdir", cmp.Or(c.WorkingDir, "/"), "/entrypoint"}, c.arguments())
	cmd.Env = []string{"HOME=/", "HOSTNAME=" + c.pod.Name, "KUBERNETES_SERVICE_HOST=" + server.Hostname(), "KUBERNETES_SERVICE_PORT=" + server.Port()}
	for name, value := range c.variables {
		cmd.Env = append(cmd.Env, name+"="+value)
	}
	return cmd, nil
}

func (c container) mountServiceAccount(access *rest.Config) error {
	dir := filepath.Join(c.root, serviceAccountMount)
	err := os.MkdirAll(dir, 0o700)
	for name, content := range map[string][]byte{"token": []byte(access.BearerToken), "ca.crt": access.CAData, "namespace": []byte(c.pod.Namespace)} {
		err = cmp.Or(err, os.WriteFile(filepath.Join(dir, name), content, 0o600))
	}
	return err
}
