# To lay over odf.json: the RBD Driver has the infra toleration, which its operator has yet to hand on.
apiVersion: csi.ceph.io/v1
kind: Driver
metadata: {name: openshift-storage.rbd.csi.ceph.com, namespace: openshift-storage, uid: fae07d30-a70f-4fda-8fbe-31bb7453fdcc}
spec:
  clusterName: lab
  controllerPlugin:
    tolerations:
      - {key: node.ocs.openshift.io/storage, operator: Equal, value: "true", effect: NoSchedule}
      - {key: node-role.kubernetes.io/infra, operator: Exists, effect: NoSchedule}
