# runbook run examples/taint-tour.yaml --set workers=worker-1,worker-2
#
# For a practice cluster of one control-plane node and two workers, as kind makes.
# `runbook rollback ID` clears up afterwards.
apiVersion: runbook/v1
kind: Runbook
metadata:
  name: taint-tour
  description: See what taints, tolerations and node selectors do, and check each stage.
params:
  workers: {type: list, items: string, required: true, description: Every node that takes ordinary pods.}
vars:
  containers: [{name: web, image: nginx}]
steps:
  - name: Taint the workers
    taint:
      names: ${{ params.workers }}
      add: ["gpu=true:NoSchedule"]

  - name: Create a namespace for the tour
    apply:
      objects:
        - {apiVersion: v1, kind: Namespace, metadata: {name: taint-tour}}
        # Pods need this account, which Kubernetes would make only a moment later.
        - {apiVersion: v1, kind: ServiceAccount, metadata: {name: default, namespace: taint-tour}}

  # allow tells the plan that this pod is meant to be Pending.
  - name: A taint keeps a plain pod out
    allow: [pending]
    steps:
      - name: Create a plain pod
        apply:
          namespace: taint-tour
          objects:
            - apiVersion: v1
              kind: Pod
              metadata: {name: plain}
              spec:
                containers: ${{ vars.containers }}
      - name: See that it has no node
        wait:
          resource: pods
          namespace: taint-tour
          name: plain
          until: any(object.status.conditions, .reason == "Unschedulable")

  - name: A toleration lets a pod in
    steps:
      - name: Create a tolerating pod
        apply:
          namespace: taint-tour
          objects:
            - apiVersion: v1
              kind: Pod
              metadata: {name: tolerating}
              spec:
                containers: ${{ vars.containers }}
                tolerations: [{key: gpu, operator: Equal, value: "true", effect: NoSchedule}]
      - name: Wait until it runs
        wait: {resource: pods, namespace: taint-tour, name: tolerating, until: 'condition(object, "Ready")'}
      - name: See that it is on a tainted node
        verify: {resource: pods, namespace: taint-tour, name: tolerating, each: 'hasTaint(node, "gpu=true:NoSchedule")'}
      - name: See that the plain pod still waits
        assert: {resource: pods, namespace: taint-tour, name: plain, each: object.status.phase == "Pending"}

  - name: Without the taint, the plain pod gets in
    steps:
      - name: Remove the taint
        taint:
          names: ${{ params.workers }}
          remove: ["gpu=true:NoSchedule-"]
      - name: Wait until it runs
        wait: {resource: pods, namespace: taint-tour, name: plain, until: 'condition(object, "Ready")'}

  - name: A node selector waits for its label
    allow: [pending]
    steps:
      - name: Create a selective pod
        apply:
          namespace: taint-tour
          objects:
            - apiVersion: v1
              kind: Pod
              metadata: {name: selective}
              spec:
                containers: ${{ vars.containers }}
                nodeSelector: {gpu: "false"}
      - name: See that it has no node
        wait:
          resource: pods
          namespace: taint-tour
          name: selective
          until: any(object.status.conditions, .reason == "Unschedulable")

  - name: The label brings it to that node
    steps:
      - name: Label one worker
        label:
          resource: nodes
          name: ${{ params.workers[0] }}
          set: {gpu: "false"}
      - name: Wait until it runs
        wait: {resource: pods, namespace: taint-tour, name: selective, until: 'condition(object, "Ready")'}
      - name: See that it is on the labelled node
        verify: {resource: pods, namespace: taint-tour, name: selective, onNodes: gpu=false}
