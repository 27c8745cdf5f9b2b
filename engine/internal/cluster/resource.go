package cluster

import (
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/runbook/runbook/engine/internal/text"
)

// A Resource is one served version of a kind of object.
type Resource struct {
	Group      string `json:"group,omitempty"`
	Version    string `json:"version"`
	Plural     string `json:"resource"`
	Kind       string `json:"kind"`
	Namespaced bool   `json:"namespaced,omitempty"`
}

// The built-in resources that the engine itself reads.
var (
	Accounts     = Resource{"", "v1", "serviceaccounts", "ServiceAccount", true}
	Budgets      = Resource{"policy", "v1", "poddisruptionbudgets", "PodDisruptionBudget", true}
	Claims       = Resource{"", "v1", "persistentvolumeclaims", "PersistentVolumeClaim", true}
	ConfigMaps   = Resource{"", "v1", "configmaps", "ConfigMap", true}
	CronJobs     = Resource{"batch", "v1", "cronjobs", "CronJob", true}
	DaemonSets   = Resource{"apps", "v1", "daemonsets", "DaemonSet", true}
	Definitions  = Resource{"apiextensions.k8s.io", "v1", "customresourcedefinitions", "CustomResourceDefinition", false}
	Deployments  = Resource{"apps", "v1", "deployments", "Deployment", true}
	Drivers      = Resource{"storage.k8s.io", "v1", "csidrivers", "CSIDriver", false}
	Events       = Resource{"", "v1", "events", "Event", true}
	Jobs         = Resource{"batch", "v1", "jobs", "Job", true}
	Leases       = Resource{"coordination.k8s.io", "v1", "leases", "Lease", true}
	LimitRanges  = Resource{"", "v1", "limitranges", "LimitRange", true}
	Namespaces   = Resource{"", "v1", "namespaces", "Namespace", false}
	Nodes        = Resource{"", "v1", "nodes", "Node", false}
	Pods         = Resource{"", "v1", "pods", "Pod", true}
	Priorities   = Resource{"scheduling.k8s.io", "v1", "priorityclasses", "PriorityClass", false}
	Quotas       = Resource{"", "v1", "resourcequotas", "ResourceQuota", true}
	ReplicaSets  = Resource{"apps", "v1", "replicasets", "ReplicaSet", true}
	Revisions    = Resource{"apps", "v1", "controllerrevisions", "ControllerRevision", true}
	Runtimes     = Resource{"node.k8s.io", "v1", "runtimeclasses", "RuntimeClass", false}
	Secrets      = Resource{"", "v1", "secrets", "Secret", true}
	StatefulSets = Resource{"apps", "v1", "statefulsets", "StatefulSet", true}
	Volumes      = Resource{"", "v1", "persistentvolumes", "PersistentVolume", false}

	// Schedulers holds OpenShift's default node selector.
	Schedulers = Resource{"config.openshift.io", "v1", "schedulers", "Scheduler", false}

	// Workloads are the resources that roll a pod template out.
	Workloads = []Resource{Deployments, StatefulSets, DaemonSets}
	// Holders are those whose deletion destroys what creating them again cannot bring back.
	Holders = []Resource{Namespaces, Definitions, Claims, Volumes}
)

// GVK returns the resource's group, version and kind.
func (r Resource) GVK() schema.GroupVersionKind {
	return schema.GroupVersionKind{Group: r.Group, Version: r.Version, Kind: r.Kind}
}

// GVR returns the resource's group, version and plural.
func (r Resource) GVR() schema.GroupVersionResource {
	return schema.GroupVersionResource{Group: r.Group, Version: r.Version, Resource: r.Plural}
}

// APIVersion returns the apiVersion of the resource's objects.
func (r Resource) APIVersion() string { return r.GVK().GroupVersion().String() }

// Name returns the plural and group, as in "deployments.apps".
func (r Resource) Name() string { return r.GVR().GroupResource().String() }

// IsWorkload reports whether r is one of Workloads.
func (r Resource) IsWorkload() bool { return slices.Contains(Workloads, r) }

// IsCustom reports whether r is not part of Kubernetes itself.
func (r Resource) IsCustom() bool {
	return !scheme.Scheme.IsGroupRegistered(r.Group) && r.Group != Definitions.Group
}

// Ref returns a reference to an object of this resource.
func (r Resource) Ref(object metav1.Object) Ref {
	return Ref{Resource: r, Namespace: object.GetNamespace(), Name: object.GetName(), UID: object.GetUID()}
}

// A Ref names one object. With a UID it names one life of that name.
type Ref struct {
	Resource
	Namespace string    `json:"namespace,omitempty"`
	Name      string    `json:"name"`
	UID       types.UID `json:"uid,omitempty"`
}

// String gives "node infra-1" or "deployment shop/web".
func (r Ref) String() string {
	if r.Namespace == "" {
		return strings.ToLower(r.Kind) + " " + r.Name
	}
	return strings.ToLower(r.Kind) + " " + r.Namespace + "/" + r.Name
}

// A Key identifies an object by name, whatever its version and UID.
type Key struct{ Group, Kind, Namespace, Name string }

// Key returns the object's key.
func (r Ref) Key() Key { return Key{r.Group, r.Kind, r.Namespace, r.Name} }

// Query returns the query for this one object.
func (r Ref) Query() Query { return Query{Resource: r.Resource, Namespace: r.Namespace, Name: r.Name} }

// A Served resource is an entry of discovery.
type Served struct {
	Resource
	// Aliases are its singular and short names.
	Aliases []string `json:"aliases,omitempty"`
}

// A Catalog lists what a cluster serves, preferred groups and versions first.
type Catalog []Served

// NotServedError says that a cluster has no such resource.
type NotServedError struct{ Name, Nearest string }

func (e *NotServedError) Error() string {
	if e.Nearest != "" {
		return fmt.Sprintf("the cluster serves no resource %q; did you mean %q? If not, install its CRD", e.Name, e.Nearest)
	}
	return fmt.Sprintf("the cluster serves no resource %q; check the name, and that its CRD or operator is installed", e.Name)
}

// Resolve finds a resource as kubectl does: by plural, singular, short name or
// kind, optionally followed by ".group" or ".version.group".
func (c Catalog) Resolve(name string) (Resource, error) {
	word, qualifier, _ := strings.Cut(strings.ToLower(name), ".")
	var known []string
	for _, s := range c {
		named := word == s.Plural || word == strings.ToLower(s.Kind) || slices.Contains(s.Aliases, word)
		if named && (qualifier == "" || qualifier == s.Group || qualifier == s.Version+"."+s.Group) {
			return s.Resource, nil
		}
		known = append(known, s.Plural, s.Name())
	}
	return Resource{}, &NotServedError{Name: name, Nearest: text.Nearest(name, known)}
}

// KindName spells an apiVersion and kind as Resolve takes them.
func KindName(apiVersion, kind string) string {
	gvk := schema.FromAPIVersionAndKind(apiVersion, kind)
	return gvk.Kind + "." + gvk.Version + "." + gvk.Group
}
