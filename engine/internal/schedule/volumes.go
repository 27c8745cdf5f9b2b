package schedule

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
)

// zoneLabels tie a volume to part of a cluster as its node affinity does. A node
// may carry a deprecated one under its successor's name.
var zoneLabels = []struct{ key, successor string }{
	{corev1.LabelTopologyZone, corev1.LabelTopologyZone},
	{corev1.LabelTopologyRegion, corev1.LabelTopologyRegion},
	{corev1.LabelFailureDomainBetaZone, corev1.LabelTopologyZone},
	{corev1.LabelFailureDomainBetaRegion, corev1.LabelTopologyRegion},
}

func (f *Fit) prepareVolumes() {
	for i := range f.pod.Spec.Volumes {
		switch v := &f.pod.Spec.Volumes[i]; {
		case v.PersistentVolumeClaim != nil:
			f.prepareClaim(v.PersistentVolumeClaim.ClaimName)
		case v.Ephemeral != nil:
			f.doubt("its ephemeral volume %s is provisioned anew for each pod", v.Name)
		case v.GCEPersistentDisk != nil, v.AWSElasticBlockStore != nil, v.RBD != nil, v.ISCSI != nil:
			f.doubt("its inline disk %s may be in use by another pod", v.Name)
		}
	}
}

func (f *Fit) prepareClaim(name string) {
	key := types.NamespacedName{Namespace: f.pod.Namespace, Name: name}
	claim := f.state.claims[key]
	switch {
	case claim == nil:
		f.doubt("its claim %s was not found", key)
		return
	case claim.Spec.VolumeName == "" || claim.Status.Phase == corev1.ClaimPending:
		f.doubt("its claim %s is not bound to a volume yet", key)
		return
	case claim.DeletionTimestamp != nil:
		f.doubt("its claim %s is being deleted", key)
	case slices.Contains(claim.Spec.AccessModes, corev1.ReadWriteOncePod):
		f.doubt("its claim %s serves one pod at a time", key)
	}
	volume := f.state.volumes[claim.Spec.VolumeName]
	if volume == nil {
		f.doubt("the volume %s of its claim %s was not found", claim.Spec.VolumeName, key)
		return
	}
	bound := boundVolume(fmt.Sprintf("volume %s of claim %s", volume.Name, key))
	if affinity := volume.Spec.NodeAffinity; affinity != nil && affinity.Required != nil {
		f.filters = append(f.filters, &volumeFilter{
			boundVolume: bound,
			required:    affinity.Required,
			selector:    nodeaffinity.NewLazyErrorNodeSelector(affinity.Required),
		})
	}
	for _, zone := range zoneLabels {
		// A volume in several zones joins their names with two underscores.
		if values := strings.Split(volume.Labels[zone.key], "__"); !slices.Contains(values, "") {
			f.filters = append(f.filters, &zoneFilter{bound, zone.key, zone.successor, values})
		}
	}
}

// boundVolume names a volume and its claim.
type boundVolume string

func (v boundVolume) refuse(need string) refusal {
	return refuse(RuleVolume, string(v), string(v)+" needs "+need, "use a node that can reach the volume, or move its data")
}

// volumeFilter wants a node that meets a volume's node affinity.
type volumeFilter struct {
	boundVolume
	required *corev1.NodeSelector
	selector *nodeaffinity.LazyErrorNodeSelector
	nameless corev1.Node // the scheduler shows a volume's affinity only the node's labels
}

func (vf *volumeFilter) admits(h *host) bool {
	vf.nameless.Labels = h.node.Labels
	ok, _ := vf.selector.Match(&vf.nameless)
	return ok
}

func (vf *volumeFilter) refusals(h *host) []refusal {
	var rules []string
	for _, need := range nearestTerm(vf.required, h.node) {
		rules = append(rules, need.rule)
	}
	return []refusal{vf.refuse(strings.Join(rules, " and "))}
}

// zoneFilter wants a node in a zone or region that a volume is labelled with.
type zoneFilter struct {
	boundVolume
	key, successor string
	values         []string
}

func (zf *zoneFilter) admits(h *host) bool {
	for _, key := range [...]string{zf.key, zf.successor} {
		if value, ok := h.node.Labels[key]; ok {
			return slices.Contains(zf.values, value)
		}
	}
	// A node without any such label is taken to be in a cluster of one zone.
	for _, zone := range zoneLabels {
		if _, ok := h.node.Labels[zone.key]; ok {
			return false
		}
	}
	return true
}

func (zf *zoneFilter) refusals(*host) []refusal {
	return []refusal{zf.refuse(zf.key + " in (" + strings.Join(zf.values, ", ") + ")")}
}
