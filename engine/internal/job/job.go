// Package job owns the manifests that run a runbook inside a cluster: a Job or
// a CronJob, its files, and the least RBAC that it needs. It is pure: what the
// run needs is found out by a rehearsal, and applying is left to the user.
package job

import (
	"bytes"
	"crypto/pbkdf2"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/yaml"

	"github.com/runbook/runbook/engine/internal/cluster"
)

// A Spec is a run that is to happen in a pod.
type Spec struct {
	// Runbook is the runbook's name. Sources holds its text, under Root, and that
	// of all it uses and applies, by "builtin:NAME" or by a path from the root's folder.
	Runbook, Root string
	Sources       map[string]string
	// Sensitive is set if the sources have secrets written into them.
	Sensitive bool
	Params    map[string]any
	// Plan is a saved plan, and SignKey a key in PEM. Both are optional.
	Plan, SignKey []byte
	// Approvers holds public keys in PEM, and Notify the URLs of webhooks, which are secret.
	Approvers []byte   `json:",omitempty"`
	Notify    []string `json:",omitempty"`
	// Charts holds local charts' archives, by the name that the runbook gives.
	Charts map[string][]byte

	Image string
	// ServiceAccount, if set, exists in the state namespace and has its rights already.
	ServiceAccount string `json:",omitempty"`
	// Schedule, in cron's notation, asks for a CronJob.
	Schedule string
	// StateNamespace is where the pod runs, and Namespace where targets are that name none.
	StateNamespace, Namespace string
	// HasStateNamespace is set if the cluster has it, so that the manifests need not.
	HasStateNamespace bool `json:"-"`
	// RunID stands in for the Job's UID.
	RunID, Window, AuditLog string
	// Flags are passed on to the run command as they are.
	Flags []string

	// Access is what the run needs, Taints what it may put on nodes, and
	// NewNamespaces those that it creates.
	Access        []cluster.Access
	Taints        []corev1.Taint
	NewNamespaces []string
}

// Manifests are objects in the order in which to apply them.
type Manifests struct {
	// Name is that of the Job or CronJob, and of its ServiceAccount and roles.
	Name    string
	Objects []*cluster.Object
	// Warnings are things to know before applying them.
	Warnings []string
}

// instanceLabel has Manifests.Name on every object but the Namespace, which
// holds the journals and must outlive the Job.
const instanceLabel = "app.kubernetes.io/instance"

// Build returns the manifests. The same Spec gives the same ones, and any other
// gives them other names.
func Build(spec Spec) (*Manifests, error) {
	if err := spec.Validate(); err != nil {
		return nil, err
	}
	name, err := spec.name()
	if err != nil {
		return nil, err
	}
	b := &builder{Spec: spec, Manifests: Manifests{Name: name}}
	if !spec.HasStateNamespace {
		b.add(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: spec.StateNamespace}})
		b.warn("the manifests hold the namespace %s, so deleting them all would delete every journal; their first lines give a command that spares it", spec.StateNamespace)
	}
	if spec.ServiceAccount == "" {
		b.add(&corev1.ServiceAccount{ObjectMeta: b.meta(spec.StateNamespace, name)})
		b.addRoles()
	}
	b.addWorkload(b.addFiles())
	if b.err != nil {
		return nil, b.err
	}
	return &b.Manifests, nil
}

var cronSchedule = regexp.MustCompile(`^(@(yearly|annually|monthly|weekly|daily|midnight|hourly|every \S+)|[\w*?,/-]+(\s+[\w*?,/-]+){4})$`)

// Validate checks what needs no rehearsal.
func (s Spec) Validate() error {
	switch {
	case s.Image == "" || strings.ContainsAny(s.Image, " \t\n"):
		return errors.New("--image must name an image of runbook that the cluster can pull; `make image` builds one")
	case s.ServiceAccount != "" && len(validation.ValidateServiceAccountName(s.ServiceAccount, false)) > 0:
		return fmt.Errorf("--service-account: %q cannot be the name of one; use lower-case letters, digits, '-' and '.'", s.ServiceAccount)
	case s.Schedule != "" && !cronSchedule.MatchString(s.Schedule):
		return fmt.Errorf("schedule %q is not in cron's notation; give five fields, such as \"0 22 * * 6\", and the time zone in --window", s.Schedule)
	case s.Schedule != "" && s.RunID != "":
		return errors.New("with --run-id, each of a CronJob's Jobs would only repeat the first one's outcome; leave it out")
	}
	return nil
}

var notInNames = regexp.MustCompile(`[^a-z0-9]+`)

// name is at most 52 characters long, as a CronJob's must be. Its digest is a
// slow one because it covers secret parameters, and many can read a name.
func (s Spec) name() (string, error) {
	content, err := json.Marshal(s)
	if err != nil {
		return "", fmt.Errorf("the parameters: %w", err)
	}
	digest, err := pbkdf2.Key(sha256.New, string(content), []byte("runbook job name"), 100_000, 16)
	if err != nil {
		return "", err
	}
	words := notInNames.ReplaceAllString("runbook-"+strings.ToLower(s.Runbook), "-")
	return fmt.Sprintf("%s-%x", strings.TrimRight(words[:min(len(words), 41)], "-"), digest[:5]), nil
}

type builder struct {
	Spec
	Manifests
	err error
}

func (b *builder) meta(namespace, name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: namespace, Name: name, Labels: map[string]string{
		"app.kubernetes.io/name": "runbook", instanceLabel: b.Name,
	}}
}

func (b *builder) warn(format string, args ...any) {
	b.Warnings = append(b.Warnings, fmt.Sprintf(format, args...))
}

func (b *builder) add(typed runtime.Object) {
	kinds, _, kindErr := scheme.Scheme.ObjectKinds(typed)
	fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(typed)
	b.err = errors.Join(b.err, kindErr, err)
	if b.err != nil {
		return
	}
	object := &cluster.Object{Object: fields}
	object.SetGroupVersionKind(kinds[0])
	unstructured.RemoveNestedField(fields, "status")
	if object.GetKind() == cluster.Namespaces.Kind {
		unstructured.RemoveNestedField(fields, "spec")
	}
	b.Objects = append(b.Objects, object)

	// A plain apply keeps a copy of the object in an annotation.
	if text, _ := json.Marshal(fields); len(text) > validation.TotalAnnotationSizeLimitB-1024 {
		b.warn("%s %s is too large for a plain apply; use `kubectl apply --server-side -f -`", object.GetKind(), object.GetName())
	}
}

// YAML returns the objects as one stream of documents.
func (m *Manifests) YAML() ([]byte, error) {
	var out bytes.Buffer
	if m.Objects[0].GetKind() == cluster.Namespaces.Kind {
		fmt.Fprintf(&out, "# The Namespace also holds the journals of all runs. To remove the rest alone:\n"+
			"#   kubectl delete -f THIS-FILE -l %s=%s\n", instanceLabel, m.Name)
	}
	for i, object := range m.Objects {
		text, err := yaml.Marshal(object.Object)
		if err != nil {
			return nil, fmt.Errorf("%s %s: %w", object.GetKind(), object.GetName(), err)
		}
		if i > 0 {
			out.WriteString("---\n")
		}
		out.Write(text)
	}
	return out.Bytes(), nil
}

// List returns the objects as a List, to be written as JSON.
func (m *Manifests) List() map[string]any {
	return map[string]any{"apiVersion": "v1", "kind": "List", "items": m.Objects}
}
