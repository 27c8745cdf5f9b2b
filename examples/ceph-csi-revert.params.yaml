# runbook plan ceph-csi-revert -f examples/ceph-csi-revert.params.yaml
namespace: openshift-storage
drivers: [rbd, cephfs]
