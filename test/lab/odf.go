package lab

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"testing"

	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/yaml"
)

// Names in the ODF-like cluster.
const (
	ODFNamespace = "openshift-storage"
	RBDDriver    = "openshift-storage.rbd.csi.ceph.com"
	CephFSDriver = "openshift-storage.cephfs.csi.ceph.com"
	StorageTaint = "node.ocs.openshift.io/storage=true:NoSchedule"

	operatorConfigName = "ceph-csi-operator-config"
)

const odfDefaults = `
deployCsiAddons: true
controllerPlugin:
  hostNetwork: true
  tolerations: [{key: node.ocs.openshift.io/storage, operator: Equal, value: "true", effect: NoSchedule}]
nodePlugin:
  topology: {domainLabels: [kubernetes.io/hostname]}
  tolerations: [{key: node.ocs.openshift.io/storage, operator: Equal, value: "true", effect: NoSchedule}]
`

// ODFOptions vary the ODF-like cluster.
type ODFOptions struct {
	// Release defaults to [ODF421].
	Release ODFRelease
	// Drivers are full names, by default [RBDDriver] and [CephFSDriver].
	Drivers []string
	// Defaults is the OperatorConfig's spec.driverSpecDefaults as YAML. By
	// default both plugins tolerate [StorageTaint], the controllers use the
	// host's network, the node plugin has a topology, and csi-addons is on.
	Defaults string
}

// ODF is a cluster with Ceph CSI drivers. Its [Operator] is the Ceph CSI operator.
type ODF struct {
	*Operator
	// Drivers and OperatorConfigs are the resources in their stored version.
	Drivers, OperatorConfigs schema.GroupVersionResource
}

// OpenShiftNodes describes a tainted control-plane-1, worker-1 to worker-3, and
// infra-1 to infra-3, which have the given taints and no infra label yet.
func OpenShiftNodes(infraTaints ...string) []Node {
	nodes := []Node{{
		Name:   "control-plane-1",
		Labels: map[string]string{"node-role.kubernetes.io/control-plane": "", "node-role.kubernetes.io/master": ""},
		Taints: []string{"node-role.kubernetes.io/master:NoSchedule"},
	}}
	for _, node := range Nodes("worker-1", "worker-2", "worker-3") {
		node.Labels = map[string]string{"node-role.kubernetes.io/worker": ""}
		nodes = append(nodes, node)
	}
	for _, node := range Nodes("infra-1", "infra-2", "infra-3") {
		node.Labels, node.Taints = map[string]string{"node-role.kubernetes.io/worker": ""}, infraTaints
		nodes = append(nodes, node)
	}
	return nodes
}

// ODF is [Lab.StartODF] for a test.
func (l *Lab) ODF(t testing.TB, options ODFOptions) *ODF {
	t.Helper()
	odf, err := l.StartODF(t.Context(), options)
	must(t, err)
	return odf
}

// StartODF installs Ceph CSI as OpenShift Data Foundation does, and returns
// when its pods are Ready. A cluster without nodes first gets [OpenShiftNodes],
// with [StorageTaint] on the infra nodes and the controllers on the workers.
func (l *Lab) StartODF(ctx context.Context, options ODFOptions) (*ODF, error) {
	release := cmp.Or(options.Release, ODF421)
	if cephVersions[release] == nil {
		return nil, fmt.Errorf("ODF release %q: unknown; use %s, %s or %s", release, ODF419, ODF420, ODF421)
	}
	if options.Drivers == nil {
		options.Drivers = []string{RBDDriver, CephFSDriver}
	}
	drivers, configs := cephDefinitions(release)
	if err := l.installCRDs(ctx, "ceph-csi-"+drivers.resource().Version, drivers, configs); err != nil {
		return nil, err
	}
	if err := l.startConfigKeeper(ctx, configs, cmp.Or(options.Defaults, odfDefaults)); err != nil {
		return nil, err
	}
	for _, name := range options.Drivers {
		if err := l.ApplyYAML(ctx, fmt.Sprintf(`
{apiVersion: %s, kind: Driver, metadata: {name: %s, namespace: %s}, spec: {clusterName: lab}}
---
{apiVersion: storage.k8s.io/v1, kind: CSIDriver, metadata: {name: %[2]s}, spec: {attachRequired: true}}
`, drivers.resource().GroupVersion(), name, ODFNamespace)); err != nil {
			return nil, err
		}
	}
	operator, err := l.newOperator("ceph-csi-operator", drivers, configs)
	if err != nil {
		return nil, err
	}
	if err := operator.start(cephOperator{operator, release}.reconcileDrivers); err != nil {
		return nil, err
	}
	if err := l.settleOnWorkers(ctx, operator, ODFNamespace, StorageTaint); err != nil {
		return nil, err
	}
	return &ODF{operator, drivers.resource(), configs.resource()}, l.registerDrivers(ctx, options.Drivers)
}

// settleOnWorkers waits for an operator's pods. In a cluster without nodes it
// adds the infra nodes last, so that there is always something to move.
func (l *Lab) settleOnWorkers(ctx context.Context, operator *Operator, namespace string, infraTaints ...string) error {
	existing, err := l.own.typed.CoreV1().Nodes().List(ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	if len(existing.Items) > 0 {
		return operator.settle(ctx, namespace)
	}
	// The first four are the control plane and the workers.
	for nodes := range slices.Chunk(OpenShiftNodes(infraTaints...), 4) {
		if err := l.CreateNodes(ctx, nodes...); err != nil {
			return err
		}
		if err := operator.settle(ctx, namespace); err != nil {
			return err
		}
	}
	return nil
}

// startConfigKeeper creates the OperatorConfig and, like ODF, undoes every edit to it.
func (l *Lab) startConfigKeeper(ctx context.Context, configs definition, defaults string) error {
	content, err := yaml.ToJSON([]byte(defaults))
	if err != nil {
		return fmt.Errorf("ODF defaults: %w", err)
	}
	if err := l.ApplyYAML(ctx, fmt.Sprintf(`
apiVersion: %s
kind: OperatorConfig
metadata: {name: %s, namespace: %s}
spec: {driverSpecDefaults: %s}
`, configs.resource().GroupVersion(), operatorConfigName, ODFNamespace, content)); err != nil {
		return err
	}
	config, err := l.own.dynamic.Resource(configs.resource()).Namespace(ODFNamespace).Get(ctx, operatorConfigName, metav1.GetOptions{})
	if err != nil {
		return err
	}
	keeper, err := l.newOperator("ocs-client-operator", configs)
	if err != nil {
		return err
	}
	return keeper.start(func(ctx context.Context, _ snapshot) error {
		key := objectKey{configs.resource(), ODFNamespace, operatorConfigName}
		return ignoreNotFound(keeper.replace(ctx, key, tree{"/spec": config.Object["spec"]}))
	})
}

// registerDrivers writes a CSINode for each node that runs a node plugin now.
func (l *Lab) registerDrivers(ctx context.Context, drivers []string) error {
	registered := map[string][]storagev1.CSINodeDriver{}
	for _, driver := range drivers {
		pods, err := l.own.typed.CoreV1().Pods(ODFNamespace).List(ctx, metav1.ListOptions{LabelSelector: "app=" + driver + "-nodeplugin"})
		if err != nil {
			return err
		}
		for _, pod := range pods.Items {
			node := pod.Spec.NodeName
			registered[node] = append(registered[node], storagev1.CSINodeDriver{Name: driver, NodeID: node})
		}
	}
	for node, drivers := range registered {
		object := &storagev1.CSINode{ObjectMeta: metav1.ObjectMeta{Name: node}, Spec: storagev1.CSINodeSpec{Drivers: drivers}}
		if _, err := l.own.typed.StorageV1().CSINodes().Create(ctx, object, metav1.CreateOptions{}); err != nil {
			return fmt.Errorf("CSINode %s: %w", node, err)
		}
	}
	return nil
}
