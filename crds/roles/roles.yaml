# The roles that `navarch init` installs. None is aggregated into Kubernetes' own admin, edit or view:
# on a hub that runs workloads, those who have them would gain a way into every member.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: navarch:admin
rules:
- {apiGroups: ['*'], resources: ['*'], verbs: ['*']}
- {nonResourceURLs: ['*'], verbs: ['*']}
---
# For RoleBindings. Bound to the whole hub it would read the members' credentials.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: navarch:tenant
aggregationRule:
  clusterRoleSelectors:
  - matchLabels: {rbac.authorization.k8s.io/aggregate-to-admin: "true"}
  - matchLabels: {navarch.io/aggregate-to-tenant: "true"}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: navarch:aggregate-to-tenant
  labels: {navarch.io/aggregate-to-tenant: "true"}
rules:
- apiGroups: [policy.karmada.io]
  resources: [propagationpolicies, overridepolicies]
  verbs: [get, list, watch, create, update, patch, delete, deletecollection]
- apiGroups: [work.karmada.io]
  resources: [resourcebindings]
  verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: navarch:viewer
aggregationRule:
  clusterRoleSelectors:
  - matchLabels: {rbac.authorization.k8s.io/aggregate-to-view: "true"}
  - matchLabels: {navarch.io/aggregate-to-viewer: "true"}
---
# Kinds are listed one by one. Works and override policies are left out, as they can hold a Secret's data.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: navarch:aggregate-to-viewer
  labels: {navarch.io/aggregate-to-viewer: "true"}
rules:
- apiGroups: [policy.karmada.io]
  resources: [propagationpolicies]
  verbs: &read [get, list, watch]
- apiGroups: [work.karmada.io]
  resources: [resourcebindings, clusterresourcebindings]
  verbs: *read
- apiGroups: [apps.karmada.io]
  resources: [workloadrebalancers]
  verbs: *read
- apiGroups: [navarch.io]
  resources: [members, nodelifecyclepolicies, tolerationpolicies]
  verbs: *read
- apiGroups: [apiextensions.k8s.io]
  resources: [customresourcedefinitions]
  verbs: *read
---
# What `navarch status`, `explain` and `plan` read outside a tenant's namespaces.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: navarch:fleet-reader
  labels: {navarch.io/aggregate-to-viewer: "true"}
rules:
- apiGroups: [cluster.karmada.io]
  resources: [clusters]
  verbs: &read [get, list, watch]
- apiGroups: [policy.karmada.io]
  resources: [clusterpropagationpolicies, clustertaintpolicies]
  verbs: *read
- apiGroups: [config.karmada.io]
  resources: [resourceinterpretercustomizations]
  verbs: *read
- apiGroups: [navarch.io]
  resources: [clusterrolloutpolicies]
  verbs: *read
- apiGroups: [scheduling.k8s.io]
  resources: [priorityclasses]
  verbs: *read
- {apiGroups: [''], resources: [configmaps], resourceNames: [navarch-hub], verbs: [get]}
- {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [navarch-manager], verbs: [get]}
