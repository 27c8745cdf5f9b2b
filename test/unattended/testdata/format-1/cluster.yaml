apiVersion: v1
kind: Namespace
metadata: {name: shop}
---
apiVersion: v1
kind: Secret
metadata: {name: login, namespace: shop}
data: {password: Zm9ybWVyLXBhc3N3b3Jk}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: retired, namespace: shop}
data: {tier: old}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web, namespace: shop}
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      containers: [{name: web, image: web}]
      tolerations: [{key: node.ocs.openshift.io/storage, operator: Exists}]
