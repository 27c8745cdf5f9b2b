{{/* Each of these takes a dict of root (the chart's scope) and component. */}}

{{- define "lumi.labels" -}}
app.kubernetes.io/instance: {{ .root.Release.Name }}
app.kubernetes.io/component: {{ .component }}
{{- end }}

{{/* The selector and pod template of a workload, with any placement given. */}}
{{- define "lumi.pods" -}}
selector:
  matchLabels:
    {{- include "lumi.labels" . | nindent 4 }}
template:
  metadata:
    labels:
      {{- include "lumi.labels" . | nindent 6 }}
  spec:
    containers:
      - name: {{ .component }}
        image: {{ .root.Values.image }}:{{ .root.Chart.Version }}
    {{- range $field := list "nodeSelector" "affinity" "tolerations" "topologySpreadConstraints" }}
    {{- with get (default dict $.placement) $field }}
    {{ $field }}:
      {{- toYaml . | nindent 6 }}
    {{- end }}
    {{- end }}
{{- end }}
