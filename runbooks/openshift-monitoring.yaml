apiVersion: runbook/v1
kind: Runbook
metadata:
  name: openshift-monitoring
  description: Move OpenShift's monitoring to the infra nodes, with user-workload monitoring where that is on.
params:
  nodes: {type: list, items: string, description: Nodes to give the infra role; by default those that have it.}
  nodeSelector: {type: labels, description: Labels to select in place of the infra role.}
  tolerations: {type: list, items: toleration, description: "More tolerations, for other taints that the nodes carry."}
vars:
  # The Prometheus operator comes first, since it rolls the StatefulSets.
  platform:
    - {key: prometheusOperator, workloads: [prometheus-operator, prometheus-operator-admission-webhook]}
    - {key: prometheusK8s, workloads: [prometheus-k8s]}
    - {key: alertmanagerMain, workloads: [alertmanager-main]}
    - {key: thanosQuerier, workloads: [thanos-querier]}
    - {key: metricsServer, workloads: [metrics-server]}
    - {key: k8sPrometheusAdapter, workloads: [prometheus-adapter]} # in place of metrics-server, before 4.16
    - {key: monitoringPlugin, workloads: [monitoring-plugin]}
    - {key: kubeStateMetrics, workloads: [kube-state-metrics]}
    - {key: openshiftStateMetrics, workloads: [openshift-state-metrics]}
    - {key: telemeterClient, workloads: [telemeter-client]}
  userWorkload:
    - {key: prometheusOperator, workloads: [prometheus-operator]}
    - {key: prometheus, workloads: [prometheus-user-workload]}
    - {key: thanosRuler, workloads: [thanos-ruler-user-workload]}
    - {key: alertmanager, workloads: [alertmanager-user-workload]}
steps:
  - name: Find the monitoring namespace
    id: namespace
    confirm: {resource: namespaces, name: openshift-monitoring, optional: true}

  - name: Move monitoring, if it is installed
    when: len(steps.namespace.objects) > 0
    steps:
      - name: Check the operator
        use: parts/cluster-operator-healthy
        with: {name: monitoring}

      - name: Prepare the nodes
        id: infra
        use: parts/infra-placement
        with:
          nodes: ${{ params.nodes }}
          nodeSelector: ${{ params.nodeSelector }}
          tolerations: ${{ params.tolerations }}

      - name: Move platform monitoring
        id: platform
        use: parts/monitoring-config
        with:
          namespace: openshift-monitoring
          configMap: cluster-monitoring-config
          components: ${{ vars.platform }}
          nodeSelector: ${{ steps.infra.nodeSelector }}
          tolerations: ${{ steps.infra.tolerations }}

      - name: Find out whether user-workload monitoring is on
        id: enabling
        confirm:
          resource: configmaps
          namespace: openshift-monitoring
          name: cluster-monitoring-config
          optional: true
          where: fromYAML(object.data["config.yaml"]).enableUserWorkload == true

      - name: Move user-workload monitoring, if it is on
        id: userWorkload
        when: len(steps.enabling.objects) > 0
        use: parts/monitoring-config
        with:
          namespace: openshift-user-workload-monitoring
          configMap: user-workload-monitoring-config
          components: ${{ vars.userWorkload }}
          nodeSelector: ${{ steps.infra.nodeSelector }}
          tolerations: ${{ steps.infra.tolerations }}

      - name: Check the operator again
        use: parts/cluster-operator-settled
        with: {name: monitoring}
outputs:
  moved: ${{ concat(steps.platform.moved, steps.userWorkload.moved) }}
  skipped: >-
    ${{ steps.platform == nil ? ["monitoring: it is not installed"] : concat(
      map(concat(steps.platform.absent, steps.userWorkload.absent), # + ": it does not exist"),
      steps.userWorkload == nil ? ["user-workload monitoring: it is off"] : []) }}
