{{- $name := include "agent.name" . }}
{{- $role := printf "navarch:%s:%s:agent" .Release.Namespace .Values.clusterName }}
apiVersion: v1
kind: ServiceAccount
{{ include "agent.metadata" . }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ quote $role }}
  {{ include "agent.labels" . }}
rules:
{{- range .Values.rules }}
- {{ toJson . }}
{{- else }}
- {apiGroups: ['*'], resources: ['*'], verbs: ['*']}
- {nonResourceURLs: ['*'], verbs: [get]}
{{- end }}
{{- if .Values.rules }}
- {nonResourceURLs: [/readyz, /healthz, /version, /api, /api/*, /apis, /apis/*], verbs: [get]}
- {apiGroups: [''], resources: [nodes, pods, resourcequotas], verbs: [list, watch]}
- {apiGroups: [''], resources: [namespaces], verbs: [get, list, watch]}
- {apiGroups: [''], resources: [events], verbs: [list, watch]}
{{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ quote $role }}
  {{ include "agent.labels" . }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ quote $role }}}
subjects: [{kind: ServiceAccount, name: {{ $name }}, namespace: {{ quote .Release.Namespace }}}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
{{ include "agent.metadata" . }}
rules:
- {apiGroups: [''], resources: [secrets], resourceNames: [{{ $name }}-credential], verbs: [get, update]}
- {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [{{ $name }}], verbs: [get, update]}
- {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
{{ include "agent.metadata" . }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $name }}}
subjects: [{kind: ServiceAccount, name: {{ $name }}, namespace: {{ quote .Release.Namespace }}}]
