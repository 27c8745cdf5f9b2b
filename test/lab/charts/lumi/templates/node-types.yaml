{{- range $type := list "data" "virtual" "coordinator" "broker" "ingest" }}
{{- $values := get $.Values $type }}
{{- $scope := dict "root" $ "component" $type "placement" $values }}
---
apiVersion: apps/v1
kind: {{ eq $type "data" | ternary "StatefulSet" "Deployment" }}
metadata:
  name: {{ $.Release.Name }}-{{ $type }}
  labels:
    {{- include "lumi.labels" $scope | nindent 4 }}
spec:
  {{- if eq $type "data" }}
  serviceName: {{ $.Release.Name }}-data
  {{- end }}
  replicas: {{ $values.replicas }}
  {{- include "lumi.pods" $scope | nindent 2 }}
{{- end }}
