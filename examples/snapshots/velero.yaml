# To lay over shop.yaml: Velero, with an earlier backup.
apiVersion: v1
kind: List
items:
  - apiVersion: v1
    kind: Namespace
    metadata: {name: velero}
  - apiVersion: velero.io/v1
    kind: Backup
    metadata: {name: nightly, namespace: velero}
    spec: {includedNamespaces: [shop]}
    status: {phase: Completed}
