{{/* Names are fixed, as the agent looks its Secret and its Lease up by them. */}}
{{- define "agent.name" -}}
navarch-agent-{{ required "set clusterName to the NAME of `navarch join NAME --mode pull --enrolment-out FILE`" .Values.clusterName }}
{{- end }}

{{- define "agent.selector" -}}
{app.kubernetes.io/name: navarch-agent, app.kubernetes.io/instance: {{ quote .Values.clusterName }}}
{{- end }}

{{- define "agent.labels" -}}
labels: {app.kubernetes.io/name: navarch-agent, app.kubernetes.io/managed-by: {{ .Release.Service }}, karmada.io/system: "true"}
{{- end }}

{{- define "agent.metadata" -}}
metadata:
  name: {{ include "agent.name" . }}
  namespace: {{ quote .Release.Namespace }}
  {{ include "agent.labels" . }}
{{- end }}
