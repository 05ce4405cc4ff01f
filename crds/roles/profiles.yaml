# For a RoleBinding in navarch-system, for programs that read the inventory.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: navarch:profile-reader
  labels: {navarch.io/aggregate-to-viewer: "true"}
rules:
- apiGroups: [multicluster.x-k8s.io]
  resources: [clusterprofiles]
  verbs: [get, list, watch]
