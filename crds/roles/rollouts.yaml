# RolloutRevisions are in none of these, as they can hold a Secret's data.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: navarch:rollouts-for-tenant
  labels: {navarch.io/aggregate-to-tenant: "true"}
rules:
- apiGroups: [navarch.io]
  resources: [rolloutpolicies]
  verbs: [get, list, watch, create, update, patch, delete, deletecollection]
- {apiGroups: [navarch.io], resources: [stagedrollouts], verbs: [get, list, watch, update, patch]}
- {apiGroups: [navarch.io], resources: [rolloutapprovals], verbs: [get, list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: navarch:rollouts-for-viewer
  labels: {navarch.io/aggregate-to-viewer: "true"}
rules:
- apiGroups: [navarch.io]
  resources: [rolloutpolicies, clusterrolloutpolicies, stagedrollouts, rolloutapprovals]
  verbs: [get, list, watch]
---
# All that `navarch rollout approve` needs. No other role but navarch:admin can approve.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: navarch:approver
rules:
- {apiGroups: [navarch.io], resources: [stagedrollouts], verbs: [get, list, watch]}
- {apiGroups: [navarch.io], resources: [rolloutapprovals], verbs: [get, list, watch, create]}
