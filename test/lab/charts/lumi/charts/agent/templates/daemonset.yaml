apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: {{ .Release.Name }}-agent
  labels:
    app.kubernetes.io/instance: {{ .Release.Name }}
    app.kubernetes.io/component: agent
spec:
  selector:
    matchLabels:
      app.kubernetes.io/instance: {{ .Release.Name }}
      app.kubernetes.io/component: agent
  template:
    metadata:
      labels:
        app.kubernetes.io/instance: {{ .Release.Name }}
        app.kubernetes.io/component: agent
    spec:
      containers:
        - name: agent
          image: {{ .Values.image }}
      tolerations:
        - {key: imply.io/agent, operator: Exists, effect: NoExecute}
        - {key: imply.io/ingest, operator: Exists, effect: NoExecute}
        - {key: imply.io/is_arm, operator: Exists, effect: NoExecute}
