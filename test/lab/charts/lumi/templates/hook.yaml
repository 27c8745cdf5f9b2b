{{- if .Values.hook.enabled }}
apiVersion: {{ eq .Values.hook.kind "Job" | ternary "batch/v1" "v1" }}
kind: {{ .Values.hook.kind }}
metadata:
  name: {{ .Release.Name }}-migrate
  annotations:
    helm.sh/hook: {{ .Values.hook.events }}
    helm.sh/hook-delete-policy: {{ .Values.hook.deletePolicy }}
{{- if eq .Values.hook.kind "Job" }}
spec:
  backoffLimit: 0
  template:
    metadata:
      labels:
        {{- include "lumi.labels" (dict "root" . "component" "migrate") | nindent 8 }}
    spec:
      restartPolicy: Never
      containers:
        - name: migrate
          image: {{ .Values.image }}:{{ .Chart.Version }}
{{- end }}
{{- end }}
