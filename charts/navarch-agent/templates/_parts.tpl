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

{{/* Takes the user's environment variables, and adds GOMEMLIMIT unless they set it. */}}
{{- define "agent.env" }}
{{- $env := . | default list }}
{{- $names := list }}
{{- range $env }}{{ $names = append $names .name }}{{ end }}
{{- if not (has "GOMEMLIMIT" $names) }}
{{- /* A million bytes for each MiB is 95% of the limit, which leaves room for memory outside Go's heap. */}}
{{- $limit := dict "name" "MEMORY_LIMIT_MIB" "valueFrom" (dict "resourceFieldRef" (dict "resource" "limits.memory" "divisor" "1Mi")) }}
{{- $env = concat $env (list $limit (dict "name" "GOMEMLIMIT" "value" "$(MEMORY_LIMIT_MIB)000000")) }}
{{- end }}
{{- toJson $env }}
{{- end }}
