{{- $scope := dict "root" . "component" "gateway" }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name }}-gateway
  labels:
    {{- include "lumi.labels" $scope | nindent 4 }}
spec:
  replicas: {{ .Values.gateway.replicas }}
  {{- include "lumi.pods" $scope | nindent 2 }}
