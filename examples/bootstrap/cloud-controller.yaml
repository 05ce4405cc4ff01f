# First: it gives each Node its addresses, and lifts the uninitialized taint.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: cloud-controller
  namespace: kube-system
  labels: {app.kubernetes.io/part-of: bootstrap}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: cloud-controller
  labels: {app.kubernetes.io/part-of: bootstrap}
rules:
- {apiGroups: [""], resources: [nodes, nodes/status], verbs: [get, list, watch, update, patch]}
- {apiGroups: [""], resources: [events], verbs: [create, patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: cloud-controller
  labels: {app.kubernetes.io/part-of: bootstrap}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cloud-controller}
subjects:
- {kind: ServiceAccount, namespace: kube-system, name: cloud-controller}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: cloud-controller
  namespace: kube-system
  labels: {app.kubernetes.io/part-of: bootstrap}
  annotations:
    config.kubernetes.io/depends-on: >-
      /namespaces/kube-system/ServiceAccount/cloud-controller,
      rbac.authorization.k8s.io/ClusterRole/cloud-controller,
      rbac.authorization.k8s.io/ClusterRoleBinding/cloud-controller
spec:
  replicas: 1
  selector:
    matchLabels: {app: cloud-controller}
  template:
    metadata:
      labels: {app: cloud-controller}
    spec:
      serviceAccountName: cloud-controller
      hostNetwork: true
      containers:
      - name: cloud-controller
        image: registry.example.com/cloud-controller:1.0
