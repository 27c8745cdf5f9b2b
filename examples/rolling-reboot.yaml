# runbook run examples/rolling-reboot.yaml --set pool=node-role.kubernetes.io/worker --set prometheus=https://thanos.example.com
#
# Follows "Rebooting a node gracefully" in the OpenShift manual, one node after another. As kured
# can, it looks at the alerts before each node.
#
# A node that does not come back stays cordoned. `runbook resume ID` goes on, and reboots no node twice.
apiVersion: runbook/v1
kind: Runbook
metadata:
  name: rolling-reboot
  description: Reboot the nodes of a pool one at a time, drained.
params:
  pool: {type: string, required: true, description: A label selector for the pool.}
  prometheus: {type: string, required: true, description: The address of Prometheus or Thanos.}
  token: {type: string, secret: true, description: A bearer token for it.}
  ignore: {type: string, default: Watchdog|InfoInhibitor, description: A regular expression for the alerts that hold nothing back.}
  namespace: {type: string, default: kube-system, description: A namespace that admits privileged pods.}
  image: {type: string, default: registry.access.redhat.com/ubi9/ubi, description: An image that has chroot.}
  patience: {type: duration, default: 20m, description: How long a node may take to come back.}
steps:
  - name: Find the nodes
    id: pool
    confirm: {resource: nodes, selector: "${{ params.pool }}"}

  - name: Reboot each
    forEach: names(steps.pool.objects)
    as: node
    checkpoint: true
    target: {resource: nodes, name: "${{ node }}"}
    steps:
      - name: Check that the whole pool is in service
        assert:
          selector: ${{ params.pool }}
          each: condition(object, "Ready") && not object.spec.unschedulable

      - name: Check that no alert is firing
        metric:
          url: ${{ params.prometheus }}
          token: ${{ params.token }}
          query: count by (alertname) (ALERTS{alertstate="firing", alertname!~${{ toJSON(params.ignore) }}}) or vector(0)
          that: value == 0

      - name: Reboot ${{ node }}
        temporary:
          - name: Cordon it
            cordon: {}
          - name: Drain it
            drain: {}
        steps:
          - name: Note its boot ID
            id: before
            confirm: {}

          # The reboot would kill the Job's pod, so the Job only sets a timer.
          - name: Tell it to reboot
            irreversible: true
            job:
              namespace: ${{ params.namespace }}
              node: ${{ node }}
              template:
                spec:
                  hostPID: true
                  volumes: [{name: host, hostPath: {path: /}}]
                  containers:
                    - name: reboot
                      image: ${{ params.image }}
                      command: [chroot, /host, systemd-run, --on-active=30s, systemctl, reboot]
                      securityContext: {privileged: true, runAsUser: 0}
                      volumeMounts: [{name: host, mountPath: /host}]

          - name: Wait until it is back
            timeout: ${{ params.patience }}
            wait:
              until: object.status.nodeInfo.bootID != steps.before.objects[0].status.nodeInfo.bootID && condition(object, "Ready")
outputs:
  rebooted: ${{ names(steps.pool.objects) }}
