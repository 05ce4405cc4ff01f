# The groups of `navarch kubeconfig`. On a hub that runs workloads, who gets rights is its owner's choice alone.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: navarch:admins
  annotations: {navarch.io/hub-mode: dedicated}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "navarch:admin"}
subjects: [{apiGroup: rbac.authorization.k8s.io, kind: Group, name: "navarch:admins"}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: navarch:tenants
  annotations: {navarch.io/hub-mode: dedicated}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "navarch:fleet-reader"}
subjects: [{apiGroup: rbac.authorization.k8s.io, kind: Group, name: "navarch:tenants"}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: navarch:viewers
  annotations: {navarch.io/hub-mode: dedicated}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "navarch:viewer"}
subjects: [{apiGroup: rbac.authorization.k8s.io, kind: Group, name: "navarch:viewers"}]
