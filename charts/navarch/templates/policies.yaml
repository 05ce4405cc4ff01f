{{- $pods := dict }}
{{- range list "etcd" "apiserver" "controller-manager" "manager" }}
{{- $_ := set $pods . (dict "podSelector" (dict "matchLabels" (include "navarch.selector" . | fromYaml))) }}
{{- end }}
{{- $readers := .Values.networkPolicy.metricsFrom | default (list (dict "namespaceSelector" dict)) }}
{{- $metrics := dict "port" 8082 }}

{{- /* Each component that runs, and who may connect to it. */}}
{{- $ingress := dict "manager" (list (dict "from" $readers "ports" (list (dict "port" 8080) $metrics))) }}
{{- if include "navarch.dedicated" . }}
{{- $clients := dict "ports" (list (dict "port" 6443)) }}
{{- with .Values.networkPolicy.apiServerFrom }}
{{- $_ := set $clients "from" (concat . (list $pods.manager (get $pods "controller-manager"))) }}
{{- end }}
{{- $_ := set $ingress "apiserver" (list $clients) }}
{{- $_ := set $ingress "controller-manager" list }}
{{- end }}
{{- if ne (include "navarch.etcdMembers" .) "0" }}
{{- $_ := set $ingress "etcd" (list
  (dict "from" (list $pods.apiserver) "ports" (list (dict "port" 2379)))
  (dict "from" (list $pods.etcd) "ports" (list (dict "port" 2380)))
  (dict "from" $readers "ports" (list (dict "port" 2381) $metrics))) }}
{{- end }}

{{- range $component, $rules := $ingress }}
{{- if $.Values.networkPolicy.enabled }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: navarch-{{ $component }}
  {{- include "navarch.metadata" (list $ $component) }}
spec:
  podSelector: {matchLabels: {{ include "navarch.selector" $component }}}
  policyTypes: [Ingress]
  {{- with $rules }}
  ingress: {{ toYaml . | nindent 2 }}
  {{- end }}
{{- end }}
{{- if $.Values.highAvailability }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: navarch-{{ $component }}
  {{- include "navarch.metadata" (list $ $component) }}
spec:
  maxUnavailable: 1
  selector: {matchLabels: {{ include "navarch.selector" $component }}}
{{- end }}
{{- end }}
