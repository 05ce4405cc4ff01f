apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: navarch:aggregate-failover-to-viewer
  labels: {navarch.io/aggregate-to-viewer: "true"}
rules:
- {apiGroups: [policy.karmada.io], resources: [clustertaintpolicies], verbs: [get, list, watch]}
- {apiGroups: [remedy.karmada.io], resources: [remedies], verbs: [get, list, watch]}
