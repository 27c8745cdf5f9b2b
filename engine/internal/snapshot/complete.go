package snapshot

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/runbook/runbook/engine/internal/cluster"
)

// complete indexes what was loaded, and fills in what a cluster would have but
// people's files often lack.
func (s *Snapshot) complete() error {
	if err := s.discover(); err != nil {
		return err
	}
	for _, served := range s.catalog {
		if t := s.tables[served.GVK()]; t != nil {
			for _, e := range t.entries {
				if !served.Namespaced {
					e.SetNamespace("")
				} else if e.GetNamespace() == "" {
					e.SetNamespace(metav1.NamespaceDefault)
				}
			}
			t.index()
		}
	}
	if system := s.tables[cluster.Namespaces.GVK()].get("", metav1.NamespaceSystem); system != nil && s.Cluster.ID == "" {
		s.Cluster.ID = string(system.GetUID())
	}
	for _, t := range s.tables {
		for _, e := range t.entries {
			s.identify(e)
		}
	}
	if s.captured || s.tables[cluster.Pods.GVK()] == nil {
		return nil
	}
	if err := s.imply(cluster.ReplicaSets, cluster.Deployments, s.missingReplicaSets()); err != nil {
		return err
	}
	return s.imply(cluster.Revisions, cluster.DaemonSets, s.missingRevisions())
}

// identify gives an object, and its references to its owners, the UIDs that they lack.
func (s *Snapshot) identify(e *entry) {
	if e.GetUID() == "" {
		e.SetUID(stableUID(e.kind, e.GetNamespace(), e.GetName()))
	}
	owners := e.GetOwnerReferences()
	for i, ref := range owners {
		if ref.UID != "" {
			continue
		}
		kind, namespace := schema.FromAPIVersionAndKind(ref.APIVersion, ref.Kind), e.GetNamespace()
		if s.tables[kind].get("", ref.Name) != nil {
			namespace = ""
		}
		owners[i].UID = stableUID(kind, namespace, ref.Name)
		if owner := s.tables[kind].get(namespace, ref.Name); owner != nil && owner.GetUID() != "" {
			owners[i].UID = owner.GetUID()
		}
	}
}

func stableUID(kind schema.GroupVersionKind, namespace, name string) types.UID {
	sum := sha256.Sum256(fmt.Appendf(nil, "%s/%s/%s", kind.GroupKind(), namespace, name))
	return types.UID(fmt.Sprintf("%x-%x-%x-%x-%x", sum[:4], sum[4:6], sum[6:8], sum[8:10], sum[10:16]))
}

// imply adds objects that must exist, given their owners and their pods.
func (s *Snapshot) imply(resource, owners cluster.Resource, objects []metav1.Object) error {
	if s.tables[owners.GVK()] == nil {
		return nil
	}
	t := s.table(resource.GVK())
	for _, object := range objects {
		text, err := json.Marshal(object)
		if err != nil {
			return err
		}
		e, err := newEntry(resource.GVK(), text)
		if err != nil {
			return err
		}
		s.identify(e)
		t.entries = append(t.entries, e)
	}
	t.cover("")
	t.index()
	return nil
}

// A cohort is the pods of one revision of a workload.
type cohort struct {
	owner  *metav1.OwnerReference
	newest *corev1.Pod
	size   int32
}

// cohorts groups the pods of one kind of controller, oldest cohort first.
func (s *Snapshot) cohorts(controller cluster.Resource, hashLabel string) []*cohort {
	var all []*cohort
	byRevision := map[[2]string]*cohort{}
	for _, e := range s.tables[cluster.Pods.GVK()].entries {
		pod := e.Object.(*corev1.Pod)
		owner := metav1.GetControllerOfNoCopy(pod)
		if owner == nil || owner.Kind != controller.Kind {
			continue
		}
		key := [2]string{string(owner.UID), pod.Labels[hashLabel]}
		c := byRevision[key]
		if c == nil {
			c = &cohort{owner: owner, newest: pod}
			byRevision[key], all = c, append(all, c)
		}
		c.size++
		if pod.CreationTimestamp.After(c.newest.CreationTimestamp.Time) {
			c.newest = pod
		}
	}
	slices.SortStableFunc(all, func(a, b *cohort) int { return a.newest.CreationTimestamp.Compare(b.newest.CreationTimestamp.Time) })
	return all
}

// missingReplicaSets takes the newest of a Deployment's pods to be of its template.
func (s *Snapshot) missingReplicaSets() []metav1.Object {
	const hashLabel, revisionAnnotation = appsv1.DefaultDeploymentUniqueLabelKey, "deployment.kubernetes.io/revision"
	var sets []metav1.Object
	hasCurrent := map[*appsv1.Deployment]bool{}
	for _, c := range slices.Backward(s.cohorts(cluster.ReplicaSets, hashLabel)) {
		pod, hash := c.newest, c.newest.Labels[hashLabel]
		deployment := s.deploymentOf(c)
		if deployment == nil {
			continue
		}
		old := hasCurrent[deployment]
		hasCurrent[deployment] = true
		if s.tables[cluster.ReplicaSets.GVK()].get(pod.Namespace, c.owner.Name) != nil {
			continue
		}
		set := &appsv1.ReplicaSet{ObjectMeta: ownedBy(deployment, cluster.Deployments, c.owner.Name, pod)}
		set.UID, set.Status.Replicas = c.owner.UID, c.size
		set.Spec = appsv1.ReplicaSetSpec{Replicas: deployment.Spec.Replicas, Selector: deployment.Spec.Selector.DeepCopy(), Template: deployment.Spec.Template}
		if old {
			set.Spec.Replicas, set.Spec.Template.Spec = &c.size, pod.Spec
			set.Spec.Template.Spec.NodeName = ""
		} else if revision, numbered := deployment.Annotations[revisionAnnotation]; numbered {
			set.Annotations = map[string]string{revisionAnnotation: revision}
		}
		if hash != "" && set.Spec.Selector != nil {
			set.Spec.Template.Labels = labels.Merge(set.Spec.Template.Labels, labels.Set{hashLabel: hash})
			metav1.AddLabelToSelector(set.Spec.Selector, hashLabel, hash)
		}
		set.Labels = set.Spec.Template.Labels
		sets = append(sets, set)
	}
	return sets
}

// deploymentOf goes by the ReplicaSet's name, which is the Deployment's and a hash.
func (s *Snapshot) deploymentOf(c *cohort) *appsv1.Deployment {
	name := c.owner.Name[:max(strings.LastIndex(c.owner.Name, "-"), 0)]
	if e := s.tables[cluster.Deployments.GVK()].get(c.newest.Namespace, name); e != nil {
		return e.Object.(*appsv1.Deployment)
	}
	return nil
}

// missingRevisions numbers the revisions of each DaemonSet that has none by the age of their pods.
func (s *Snapshot) missingRevisions() []metav1.Object {
	const hashLabel = appsv1.DefaultDaemonSetUniqueLabelKey
	hasRevisions := map[types.UID]bool{}
	if t := s.tables[cluster.Revisions.GVK()]; t != nil {
		for _, e := range t.entries {
			if owner := metav1.GetControllerOfNoCopy(e); owner != nil {
				hasRevisions[owner.UID] = true
			}
		}
	}
	var revisions []metav1.Object
	count := map[types.UID]int{}
	for _, c := range s.cohorts(cluster.DaemonSets, hashLabel) {
		e := s.tables[cluster.DaemonSets.GVK()].get(c.newest.Namespace, c.owner.Name)
		if e == nil || hasRevisions[e.GetUID()] {
			continue
		}
		count[e.GetUID()]++
		number, hash := count[e.GetUID()], c.newest.Labels[hashLabel]
		revision := &appsv1.ControllerRevision{ObjectMeta: ownedBy(e, cluster.DaemonSets, e.GetName()+"-"+hash, c.newest), Revision: int64(number)}
		revision.Labels = maps.Clone(e.Object.(*appsv1.DaemonSet).Spec.Template.Labels)
		if hash == "" {
			revision.Name += strconv.Itoa(number)
		} else {
			revision.Labels = labels.Merge(revision.Labels, labels.Set{hashLabel: hash})
		}
		revisions = append(revisions, revision)
	}
	return revisions
}

func ownedBy(owner metav1.Object, resource cluster.Resource, name string, pod *corev1.Pod) metav1.ObjectMeta {
	return metav1.ObjectMeta{
		Namespace: owner.GetNamespace(), Name: name, CreationTimestamp: pod.CreationTimestamp,
		OwnerReferences: []metav1.OwnerReference{*metav1.NewControllerRef(owner, resource.GVK())},
	}
}
