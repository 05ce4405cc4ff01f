{{- if .Values.serviceMonitor.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: navarch
  namespace: {{ quote .Release.Namespace }}
  labels: {{ merge (dict "app.kubernetes.io/name" "navarch" "karmada.io/system" "true") .Values.serviceMonitor.labels | toJson }}
spec:
  selector: {matchLabels: {app.kubernetes.io/name: navarch}}
  endpoints:
  {{- range list "metrics" "upkeep" }}
  - {port: {{ . }}, interval: {{ $.Values.serviceMonitor.interval }}}
  {{- end }}
{{- end }}
