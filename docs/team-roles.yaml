# The roles of one team, which team.md explains. It owns the namespace shop, keeps its journals
# in shop-changes, and shares the lock in runbook-locks with other teams. An administrator
# applies this once. No role reaches beyond those three namespaces.
apiVersion: v1
kind: List
items:
  - {apiVersion: v1, kind: Namespace, metadata: {name: shop-changes}}
  - {apiVersion: v1, kind: Namespace, metadata: {name: runbook-locks}}
  - {apiVersion: v1, kind: ServiceAccount, metadata: {name: runner, namespace: shop-changes}}

  # A runner plans, runs and rolls back, and starts Jobs that do.
  - apiVersion: rbac.authorization.k8s.io/v1
    kind: Role
    metadata: {name: runbook-runner, namespace: shop-changes}
    rules:
      - {apiGroups: [""], resources: [secrets, configmaps], verbs: [create, get, list, watch, delete]}
      - {apiGroups: [""], resources: [events], verbs: [create]}
      - {apiGroups: [batch], resources: [jobs, cronjobs], verbs: [create, get, delete]}
      - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
      - {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [runbook], verbs: [get, update]}
  - apiVersion: rbac.authorization.k8s.io/v1
    kind: Role
    metadata: {name: runbook-runner, namespace: runbook-locks}
    rules:
      - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
      - {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [runbook], verbs: [get, update]}
  # It also needs whatever its runbooks change. The built-in role "edit" would do.
  - apiVersion: rbac.authorization.k8s.io/v1
    kind: Role
    metadata: {name: runbook-runner, namespace: shop}
    rules:
      - {apiGroups: ["", apps, batch, policy], resources: ["*"], verbs: [get, list, watch, create, patch, delete]}

  # An approver follows runs, lets them go on and stops them. Approving a plan takes only a key.
  - apiVersion: rbac.authorization.k8s.io/v1
    kind: Role
    metadata: {name: runbook-approver, namespace: shop-changes}
    rules:
      - {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [runbook], verbs: [get]}
      - {apiGroups: [""], resources: [configmaps], verbs: [create]}

  # A reader follows runs. With list on secrets it could also use history, report ID and audit export,
  # and would see every secret value that a run has recorded.
  - apiVersion: rbac.authorization.k8s.io/v1
    kind: Role
    metadata: {name: runbook-reader, namespace: shop-changes}
    rules:
      - {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [runbook], verbs: [get]}

  - apiVersion: rbac.authorization.k8s.io/v1
    kind: RoleBinding
    metadata: {name: shop-runners, namespace: shop-changes}
    roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: runbook-runner}
    subjects: &runners [{kind: Group, name: shop-runners}, {kind: ServiceAccount, name: runner, namespace: shop-changes}]
  - apiVersion: rbac.authorization.k8s.io/v1
    kind: RoleBinding
    metadata: {name: shop-runners, namespace: runbook-locks}
    roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: runbook-runner}
    subjects: *runners
  - apiVersion: rbac.authorization.k8s.io/v1
    kind: RoleBinding
    metadata: {name: shop-runners, namespace: shop}
    roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: runbook-runner}
    subjects: *runners
  - apiVersion: rbac.authorization.k8s.io/v1
    kind: RoleBinding
    metadata: {name: shop-approvers, namespace: shop-changes}
    roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: runbook-approver}
    subjects: [{kind: Group, name: shop-approvers}]
  - apiVersion: rbac.authorization.k8s.io/v1
    kind: RoleBinding
    metadata: {name: shop-readers, namespace: shop-changes}
    roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: runbook-reader}
    subjects: [{kind: Group, name: shop-readers}]

  # The command asks the API server who its user is, and writes that into the request. This policy
  # (Kubernetes 1.30) keeps anybody from writing a request by hand under another's name. It does not check the groups.
  - apiVersion: admissionregistration.k8s.io/v1
    kind: ValidatingAdmissionPolicy
    metadata: {name: runbook-requests}
    spec:
      matchConstraints:
        objectSelector: {matchExpressions: [{key: runbook.dev/request, operator: Exists}]}
        resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [configmaps]}]
      validations:
        - expression: object.data.user == request.userInfo.username
          message: a request to a run must name the user who makes it
  - apiVersion: admissionregistration.k8s.io/v1
    kind: ValidatingAdmissionPolicyBinding
    metadata: {name: runbook-requests}
    spec: {policyName: runbook-requests, validationActions: [Deny]}
