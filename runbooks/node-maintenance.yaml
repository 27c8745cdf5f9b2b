apiVersion: runbook/v1
kind: Runbook
metadata:
  name: node-maintenance
  description: Take nodes out of service a few at a time, for a Job or for a person's work.
params:
  nodes: {type: list, items: string, description: The nodes to work on.}
  selector: {type: string, description: A label selector in place of nodes.}
  batch: {type: string, default: 1, description: "How many nodes to take out at a time: a count or a percentage."}
  image: {type: string, description: "The image of a Job to run on each node. Without it, the run waits for a person's go-ahead."}
  command: {type: list, items: string, description: "The Job's program and its arguments, in place of the image's own."}
  namespace: {type: string, description: The Job's namespace; by default the context's.}
  privileged: {type: bool, default: false, description: "Run the Job as a privileged root, with the node's processes, and its files under /host."}
  reboot: {type: bool, default: false, description: "The work reboots each node, so wait until it has a new boot ID."}
  patience: {type: duration, default: 1h, description: "How long a Job, a go-ahead or a node's return may take."}
vars:
  # The kubelet reads $$ as $, and would otherwise fill in $(NAME).
  command: '${{ params.command == nil ? nil : map(params.command, replace(replace(#, "$$", "$$$$"), "$(", "$$(")) }}'
  privileges:
    pid: true
    securityContext: {privileged: true, runAsUser: 0}
    volumes: [{name: host, hostPath: {path: /}}]
    mounts: [{name: host, mountPath: /host}]
  host: "${{ params.privileged ? vars.privileges : nil }}"
steps:
  - name: Check that the Job has an image
    assert:
      that: params.image != nil or (params.command == nil and not params.privileged)
      message: command and privileged are for a Job. Give image too, or leave them out to wait for a go-ahead.

  - name: Find the nodes
    id: nodes
    use: parts/chosen-nodes
    with:
      nodes: ${{ params.nodes }}
      selector: ${{ params.selector }}

  - name: Report the nodes that are cordoned already
    onFailure: warn
    assert:
      resource: nodes
      names: ${{ steps.nodes.names }}
      each: not object.spec.unschedulable
      message: It was cordoned before the run, and stays so after its maintenance.

  - name: Maintain ${{ join(batch, ", ") }}
    forEach: steps.nodes.names
    batch: ${{ params.batch }}
    as: batch
    checkpoint: true
    steps:
      # An autoscaler may have removed some since the run began.
      - name: Look at the nodes
        id: present
        confirm: {resource: nodes, names: "${{ batch }}", optional: true}

      - name: Work on them while they are out of service
        when: len(steps.present.objects) > 0
        vars:
          nodes: ${{ names(steps.present.objects) }}
          bootIDs: ${{ map(steps.present.objects, .status.nodeInfo.bootID) }}
        target: {resource: nodes, names: "${{ vars.nodes }}"}
        temporary:
          - name: Cordon ${{ join(vars.nodes, ", ") }}
            cordon: {}
          - name: Drain them
            drain: {}
        steps:
          - name: Run the Job on ${{ node }}
            when: params.image != nil
            forEach: vars.nodes
            as: node
            irreversible: true
            timeout: ${{ params.patience }}
            job:
              namespace: ${{ params.namespace }}
              node: ${{ node }}
              template:
                spec:
                  hostPID: ${{ vars.host.pid }}
                  volumes: ${{ vars.host.volumes }}
                  containers:
                    - name: main
                      image: ${{ params.image }}
                      command: ${{ vars.command }}
                      securityContext: ${{ vars.host.securityContext }}
                      volumeMounts: ${{ vars.host.mounts }}

          # A person may be at work from here on, so no failure may uncordon the nodes by itself.
          - name: Hand them over
            when: params.image == nil
            checkpoint: true
            confirm: {}

          - name: Wait for the go-ahead
            when: params.image == nil
            timeout: ${{ params.patience }}
            approval:
              message: >-
                Cordoned and drained: ${{ join(vars.nodes, ", ") }}. Is the work there done?

          - name: Wait until they are Ready
            timeout: ${{ params.patience }}
            wait:
              until: condition(object, "Ready") and not (params.reboot and object.status.nodeInfo.bootID in vars.bootIDs)
outputs:
  nodes: ${{ steps.nodes.names }}
