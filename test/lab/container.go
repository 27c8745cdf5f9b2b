package lab

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
)

const serviceAccountMount = "/var/run/secrets/kubernetes.io/serviceaccount"

// container gathers what a pod's first container is started with.
type container struct {
	corev1.Container
	pod       *corev1.Pod
	core      typedcorev1.CoreV1Interface
	root      string // stands for its file system
	variables map[string]string
}

func (k *Kubelet) startContainer(ctx context.Context, pod *corev1.Pod, binary string) (*PodProcess, error) {
	c := container{pod.Spec.Containers[0], pod, k.client.typed.CoreV1(), k.lab.plane.sandbox.path("pod-" + string(pod.UID)), map[string]string{}}
	if err := os.MkdirAll(c.root, 0o700); err != nil {
		return nil, err
	}
	token, err := c.token(ctx)
	if err != nil {
		return nil, err
	}
	if binary, err = filepath.Abs(binary); err != nil {
		return nil, err
	}
	if err := cmp.Or(c.mountVolumes(ctx), c.readVariables(ctx)); err != nil {
		return nil, err
	}
	command := c.plain
	if k.isConfined(pod) {
		command = c.confined
	}
	cmd, err := command(ctx, binary, withToken(k.lab.Config, token))
	if err != nil {
		return nil, err
	}
	stdout, err := os.Create(c.root + ".stdout")
	if err != nil {
		return nil, err
	}
	defer stdout.Close()
	cmd.Stdout = stdout
	started, err := k.lab.plane.sandbox.start(cmd, c.root+".stderr")
	return &PodProcess{Pod: pod, process: started, root: c.root}, err
}

// arguments returns those that follow the program's name.
func (c container) arguments() (args []string) {
	for _, arg := range slices.Concat(c.Command[min(1, len(c.Command)):], c.Args) {
		args = append(args, c.expand(arg))
	}
	return args
}

// plain runs the binary as an ordinary process, with a kubeconfig and rewritten paths.
func (c container) plain(_ context.Context, binary string, access *rest.Config) (*exec.Cmd, error) {
	kubeconfig := c.root + ".kubeconfig"
	cmd := exec.Command(binary)
	for _, arg := range c.arguments() {
		cmd.Args = append(cmd.Args, c.relocate(arg))
	}
	cmd.Env = []string{"KUBECONFIG=" + kubeconfig, "HOSTNAME=" + c.pod.Name, "HOME=" + c.root}
	for name, value := range c.variables {
		cmd.Env = append(cmd.Env, name+"="+c.relocate(value))
	}
	cmd.Dir = filepath.Join(c.root, c.WorkingDir)
	return cmd, writeKubeconfig(kubeconfig, access, c.pod.Namespace)
}

// token is bound to the pod, and empty if the pod mounts none.
func (c container) token(ctx context.Context) (string, error) {
	if !slices.ContainsFunc(c.VolumeMounts, func(mount corev1.VolumeMount) bool { return mount.MountPath == serviceAccountMount }) {
		return "", nil
	}
	request, err := c.core.ServiceAccounts(c.pod.Namespace).CreateToken(ctx, c.pod.Spec.ServiceAccountName, &authenticationv1.TokenRequest{
		Spec: authenticationv1.TokenRequestSpec{
			BoundObjectRef: &authenticationv1.BoundObjectReference{APIVersion: "v1", Kind: "Pod", Name: c.pod.Name, UID: c.pod.UID},
		},
	}, metav1.CreateOptions{})
	if err != nil {
		return "", err
	}
	return request.Status.Token, nil
}

func (c container) mountVolumes(ctx context.Context) error {
	for _, mount := range c.VolumeMounts {
		if mount.MountPath == serviceAccountMount {
			continue
		}
		i := slices.IndexFunc(c.pod.Spec.Volumes, func(volume corev1.Volume) bool { return volume.Name == mount.Name })
		files, err := c.filesOf(ctx, c.pod.Spec.Volumes[i].VolumeSource)
		if err != nil {
			return fmt.Errorf("volume %s: %w", mount.Name, err)
		}
		if mount.SubPath != "" {
			files = map[string][]byte{"": files[mount.SubPath]}
		} else if err := os.MkdirAll(filepath.Join(c.root, mount.MountPath), 0o700); err != nil {
			return err
		}
		for name, content := range files {
			path := filepath.Join(c.root, mount.MountPath, name)
			if err := cmp.Or(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, content, 0o600)); err != nil {
				return err
			}
		}
	}
	return nil
}

func (c container) filesOf(ctx context.Context, volume corev1.VolumeSource) (map[string][]byte, error) {
	switch {
	case volume.EmptyDir != nil, volume.PersistentVolumeClaim != nil:
		return nil, nil
	case volume.ConfigMap != nil:
		return c.read(ctx, c.configMap, volume.ConfigMap.Name, volume.ConfigMap.Optional, volume.ConfigMap.Items...)
	case volume.Secret != nil:
		return c.read(ctx, c.secret, volume.Secret.SecretName, volume.Secret.Optional, volume.Secret.Items...)
	case volume.Projected != nil:
		files := map[string][]byte{}
		for _, source := range volume.Projected.Sources {
			var part corev1.VolumeSource
			if from := source.ConfigMap; from != nil {
				part.ConfigMap = &corev1.ConfigMapVolumeSource{LocalObjectReference: from.LocalObjectReference, Items: from.Items, Optional: from.Optional}
			} else if from := source.Secret; from != nil {
				part.Secret = &corev1.SecretVolumeSource{SecretName: from.Name, Items: from.Items, Optional: from.Optional}
			}
			more, err := c.filesOf(ctx, part)
			if err != nil {
				return nil, err
			}
			maps.Copy(files, more)
		}
		return files, nil
	default:
		return nil, errUnsupported
	}
}

var errUnsupported = errors.New("the lab's kubelet does not support this source")

// dataSource reads a ConfigMap or a Secret.
type dataSource func(ctx context.Context, name string) (map[string][]byte, error)

func (c container) secret(ctx context.Context, name string) (map[string][]byte, error) {
	secret, err := c.core.Secrets(c.pod.Namespace).Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	return secret.Data, nil
}

func (c container) configMap(ctx context.Context, name string) (map[string][]byte, error) {
	configMap, err := c.core.ConfigMaps(c.pod.Namespace).Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	data := map[string][]byte{}
	maps.Copy(data, configMap.BinaryData)
	for key, value := range configMap.Data {
		data[key] = []byte(value)
	}
	return data, nil
}

// read returns the items' values by their paths, or without items, all by their keys.
func (c container) read(ctx context.Context, source dataSource, name string, optional *bool, items ...corev1.KeyToPath) (map[string][]byte, error) {
	required := optional == nil || !*optional
	data, err := source(ctx, name)
	if !required {
		err = ignoreNotFound(err)
	}
	if err != nil || len(items) == 0 {
		return data, err
	}
	picked := map[string][]byte{}
	for _, item := range items {
		if value, ok := data[item.Key]; ok {
			picked[item.Path] = value
		} else if required {
			return nil, fmt.Errorf("%s has no key %s", name, item.Key)
		}
	}
	return picked, nil
}

func (c container) readVariables(ctx context.Context) error {
	if len(c.EnvFrom) > 0 {
		return fmt.Errorf("envFrom: %w", errUnsupported)
	}
	for _, variable := range c.Env {
		var found map[string][]byte
		var err error
		switch from := variable.ValueFrom; {
		case from == nil:
			c.variables[variable.Name] = c.expand(variable.Value)
		case from.FieldRef != nil:
			c.variables[variable.Name], err = c.field(from.FieldRef.FieldPath)
		case from.SecretKeyRef != nil:
			ref := from.SecretKeyRef
			found, err = c.read(ctx, c.secret, ref.Name, ref.Optional, corev1.KeyToPath{Key: ref.Key, Path: variable.Name})
		case from.ConfigMapKeyRef != nil:
			ref := from.ConfigMapKeyRef
			found, err = c.read(ctx, c.configMap, ref.Name, ref.Optional, corev1.KeyToPath{Key: ref.Key, Path: variable.Name})
		default:
			err = errUnsupported
		}
		if err != nil {
			return fmt.Errorf("variable %s: %w", variable.Name, err)
		}
		if value, ok := found[variable.Name]; ok {
			c.variables[variable.Name] = string(value)
		}
	}
	return nil
}

func (c container) field(path string) (string, error) {
	path, key, _ := strings.Cut(strings.TrimSuffix(path, "']"), "['")
	value, ok := map[string]string{
		"metadata.name": c.pod.Name, "metadata.namespace": c.pod.Namespace, "metadata.uid": string(c.pod.UID),
		"metadata.labels": c.pod.Labels[key], "metadata.annotations": c.pod.Annotations[key],
		"spec.nodeName": c.pod.Spec.NodeName, "spec.serviceAccountName": c.pod.Spec.ServiceAccountName,
	}[path]
	if !ok {
		return "", errUnsupported
	}
	return value, nil
}

var reference = regexp.MustCompile(`\$\$|\$\([^)]*\)`)

// expand follows Kubernetes: $(NAME) is replaced if NAME is set, and $$ is $.
func (c container) expand(text string) string {
	return reference.ReplaceAllStringFunc(text, func(match string) string {
		if match == "$$" {
			return "$"
		}
		if value, ok := c.variables[match[2:len(match)-1]]; ok {
			return value
		}
		return match
	})
}

// relocate rewrites a path in a mount that is the whole text or follows an equals sign.
func (c container) relocate(text string) string {
	parts := strings.Split(text, "=")
	for i, part := range parts {
		if slices.ContainsFunc(c.VolumeMounts, func(mount corev1.VolumeMount) bool {
			return strings.HasPrefix(part+"/", filepath.Clean(mount.MountPath)+"/")
		}) {
			parts[i] = c.root + part
		}
	}
	return strings.Join(parts, "=")
}
