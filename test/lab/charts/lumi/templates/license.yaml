apiVersion: v1
kind: Secret
metadata:
  name: {{ .Release.Name }}-license
data:
  key: {{ .Values.license.key | b64enc | quote }}
