apiVersion: runbook/v1
kind: Runbook
metadata:
  name: verify-placement
  description: Check that running pods are on the selected nodes and have the tolerations.
params:
  of: {type: list, required: true, description: "Workloads, or the objects that own them."}
  except: {type: string, default: "^$", description: A regular expression for the names of workloads to leave out.}
  optional: {type: bool, default: false, description: Pass if there is no workload.}
  nodeSelector: {type: labels, description: Labels that each pod's node must have.}
  tolerations: {type: list, items: toleration, description: Tolerations that each pod must have.}
steps:
  - name: Verify the pods' nodes and tolerations
    verify:
      from: ${{ params.of }}
      optional: ${{ params.optional }}
      workloads: not (workload.metadata.name matches params.except)
      onNodes: "${{ len(params.nodeSelector) > 0 ? selector(params.nodeSelector) : nil }}"
      each: "all(params.tolerations, tolerates(pod, #))"
