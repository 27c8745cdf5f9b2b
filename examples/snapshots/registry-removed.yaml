# To lay over openshift-infra.json: the registry as bare metal starts with it.
apiVersion: imageregistry.operator.openshift.io/v1
kind: Config
metadata: {name: cluster}
spec: {managementState: Removed, replicas: 1}
