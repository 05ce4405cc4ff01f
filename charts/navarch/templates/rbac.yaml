apiVersion: v1
kind: ServiceAccount
metadata:
  name: navarch-manager
  {{- include "navarch.metadata" (list . "manager") }}
automountServiceAccountToken: false
{{- if include "navarch.dedicated" . }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: navarch-certificates
  {{- include "navarch.metadata" (list . "manager") }}
rules:
- {apiGroups: [""], resources: [configmaps], resourceNames: [navarch-settings], verbs: [get]}
- {apiGroups: [""], resources: [services], resourceNames: [navarch-apiserver, navarch-etcd], verbs: [get]}
- {apiGroups: [apps], resources: [statefulsets], resourceNames: [navarch-etcd], verbs: [get]}
- {apiGroups: [""], resources: [secrets], verbs: [create]}
- apiGroups: [""]
  resources: [secrets]
  resourceNames: [navarch-keys, navarch-etcd, navarch-apiserver, navarch-controller-manager]
  verbs: [get, update]
{{- with .Values.certificates.caSecret }}
- {apiGroups: [""], resources: [secrets], resourceNames: [{{ quote . }}], verbs: [get]}
{{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: navarch-certificates
  {{- include "navarch.metadata" (list . "manager") }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: navarch-certificates}
subjects: [{kind: ServiceAccount, name: navarch-manager, namespace: {{ quote .Release.Namespace }}}]
{{- else if eq .Values.hub.mode "host" }}
---
# Any kind can be a template, and marking a Role as claimed takes all the rights that it grants.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: navarch:manager
  labels: {app.kubernetes.io/name: navarch, karmada.io/system: "true"}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin}
subjects: [{kind: ServiceAccount, name: navarch-manager, namespace: {{ quote .Release.Namespace }}}]
{{- end }}
