# To lay over openshift-infra.json: a second operator, which is scaled to zero until it is needed.
apiVersion: operators.coreos.com/v1alpha1
kind: Subscription
metadata: {name: idle, namespace: openshift-logging}
spec: {name: idle, source: redhat-operators, sourceNamespace: openshift-marketplace}
status: {installedCSV: idle.v1}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: idle-operator, namespace: openshift-logging, labels: {olm.owner: idle.v1}}
spec:
  replicas: 0
  selector: {matchLabels: {app: idle-operator}}
  template:
    metadata: {labels: {app: idle-operator}}
    spec: {containers: [{name: main, image: idle-operator}]}
