# To lay over shop.yaml: a Kafka cluster with two sets of pods, and one that is not ready.
apiVersion: v1
kind: List
items:
  - apiVersion: v1
    kind: Namespace
    metadata: {name: kafka}
  - apiVersion: kafka.strimzi.io/v1beta2
    kind: Kafka
    metadata: {name: events, namespace: kafka}
    status: {conditions: [{type: Ready, status: 'True'}]}
  - apiVersion: kafka.strimzi.io/v1beta2
    kind: Kafka
    metadata: {name: broken, namespace: kafka}
    status: {conditions: [{type: Ready, status: 'False'}]}
  - apiVersion: core.strimzi.io/v1beta2
    kind: StrimziPodSet
    metadata: {name: events-brokers, namespace: kafka, labels: {strimzi.io/kind: Kafka, strimzi.io/cluster: events}}
    status: {pods: 1, readyPods: 1}
  - apiVersion: v1
    kind: Pod
    metadata:
      name: events-brokers-0
      namespace: kafka
      labels: {strimzi.io/controller-name: events-brokers}
      ownerReferences: [{apiVersion: core.strimzi.io/v1beta2, kind: StrimziPodSet, name: events-brokers, controller: true}]
    spec: {nodeName: worker-1, containers: [{name: main, image: 'kafka:4'}]}
    status: {phase: Running, conditions: [{type: Ready, status: 'True'}]}
  - apiVersion: core.strimzi.io/v1beta2
    kind: StrimziPodSet
    metadata: {name: events-controllers, namespace: kafka, labels: {strimzi.io/kind: Kafka, strimzi.io/cluster: events}}
    status: {pods: 1, readyPods: 1}
  - apiVersion: v1
    kind: Pod
    metadata:
      name: events-controllers-0
      namespace: kafka
      labels: {strimzi.io/controller-name: events-controllers}
      ownerReferences: [{apiVersion: core.strimzi.io/v1beta2, kind: StrimziPodSet, name: events-controllers, controller: true}]
    spec: {nodeName: worker-2, containers: [{name: main, image: 'kafka:4'}]}
    status: {phase: Running, conditions: [{type: Ready, status: 'True'}]}
