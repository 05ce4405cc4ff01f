{{/* Where a part takes a list, that is the root and a component's name. Names are fixed, as the programs look objects up by them. */}}

{{- define "navarch.dedicated" }}{{ if eq .Values.hub.mode "dedicated" }}true{{ end }}{{ end }}

{{- define "navarch.replicas" }}{{ ternary 2 1 .Values.highAvailability }}{{ end }}

{{- define "navarch.etcdMembers" }}
{{- if or (not (include "navarch.dedicated" .)) .Values.etcd.external.endpoints }}0{{ else }}{{ ternary 3 1 .Values.highAvailability }}{{ end }}
{{- end }}

{{- define "navarch.externalEtcd" }}{{ if .Values.etcd.external.endpoints }}{{ .Values.etcd.external.prefix }}{{ end }}{{ end }}

{{- define "navarch.selector" -}}
{app.kubernetes.io/name: navarch, app.kubernetes.io/component: {{ . }}}
{{- end }}

{{/* karmada.io/system keeps policies off these objects where the host is the hub. */}}
{{- define "navarch.metadata" }}
{{- $ := first . }}
  namespace: {{ $.Release.Namespace | quote }}
  labels:
    app.kubernetes.io/name: navarch
    app.kubernetes.io/component: {{ last . }}
    app.kubernetes.io/instance: {{ $.Release.Name | quote }}
    app.kubernetes.io/managed-by: {{ $.Release.Service }}
    karmada.io/system: "true"
{{- end }}

{{/* Takes the root and a key of .Values.images. */}}
{{- define "navarch.container" }}
{{- $ := first . }}
{{- $image := get $.Values.images (last .) }}
{{- if and (eq (last .) "manager") (not (contains ":" (base $image))) }}
{{- $image = printf "%s:%s" $image $.Chart.AppVersion }}
{{- end }}
{{- with $.Values.images.mirror }}
{{- $image = printf "%s/%s" (trimSuffix "/" .) (regexReplaceAll "^([^/]*[.:][^/]*|localhost)/" $image "") }}
{{- end -}}
image: {{ $image | quote }}
imagePullPolicy: {{ $.Values.images.pullPolicy }}
terminationMessagePolicy: FallbackToLogsOnError
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities:
    drop: [ALL]
    {{- if eq (last .) "apiServer" }}
    # Its file has this capability, so it cannot be run without.
    add: [NET_BIND_SERVICE]
    {{- end }}
{{- end }}

{{/* A Pod template, up to its containers. Takes the root, the component and more annotations. */}}
{{- define "navarch.pod" }}
{{- $ := first . }}
{{- $component := index . 1 }}
{{- $pods := $.Values.pods -}}
metadata:
  labels: {{ merge (dict "app.kubernetes.io/name" "navarch" "app.kubernetes.io/component" $component) $pods.labels | toJson }}
  annotations: {{ merge (last .) $pods.annotations | toJson }}
spec:
  automountServiceAccountToken: false
  securityContext:
    runAsNonRoot: true
    seccompProfile: {type: RuntimeDefault}
    {{- with $pods.runAsUser }}
    runAsUser: {{ int64 . }}
    runAsGroup: {{ int64 . }}
    {{- end }}
    {{- with $pods.fsGroup }}
    fsGroup: {{ int64 . }}
    fsGroupChangePolicy: OnRootMismatch
    {{- end }}
  tolerations:
  - {key: node-role.kubernetes.io/control-plane, operator: Exists}
  - {key: node-role.kubernetes.io/master, operator: Exists}
  - {key: node.cloudprovider.kubernetes.io/uninitialized, operator: Exists}
  {{- range $pods.tolerations }}
  - {{ toJson . }}
  {{- end }}
  {{- with $pods.nodeSelector }}
  nodeSelector: {{ toJson . }}
  {{- end }}
  {{- with $pods.priorityClassName }}
  priorityClassName: {{ quote . }}
  {{- end }}
  {{- with $.Values.images.pullSecrets }}
  imagePullSecrets:
  {{- range . }}
  - name: {{ quote . }}
  {{- end }}
  {{- end }}
  {{- if $.Values.highAvailability }}
  # Unlike anti-affinity, this still fits on a host with fewer Nodes than replicas.
  topologySpreadConstraints:
  {{- range $key, $otherwise := dict "kubernetes.io/hostname" "DoNotSchedule" "topology.kubernetes.io/zone" "ScheduleAnyway" }}
  - topologyKey: {{ $key }}
    whenUnsatisfiable: {{ $otherwise }}
    maxSkew: 1
    nodeTaintsPolicy: Honor
    labelSelector: {matchLabels: {{ include "navarch.selector" $component }}}
    {{- if ne $component "etcd" }}
    matchLabelKeys: [pod-template-hash]
    {{- end }}
  {{- end }}
  {{- end }}
{{- end }}

{{/* A Deployment, up to its Pod template. */}}
{{- define "navarch.deployment" -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: navarch-{{ last . }}
  {{- include "navarch.metadata" . }}
spec:
  replicas: {{ include "navarch.replicas" (first .) }}
  strategy: {rollingUpdate: {maxSurge: 1, maxUnavailable: 0}}
  selector: {matchLabels: {{ include "navarch.selector" (last .) }}}
{{- end }}

{{- define "navarch.args" }}
{{- range . }}
        - {{ quote . }}
{{- end }}
{{- end }}

{{/* Takes the user's environment variables, and adds GOMEMLIMIT unless they set it. */}}
{{- define "navarch.env" }}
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
