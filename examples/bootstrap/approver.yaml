# Second: it approves the kubelets' serving certificates. Its Pod can run only on a Node that has been initialised.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: approver
  namespace: kube-system
  labels: {app.kubernetes.io/part-of: bootstrap}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: approver
  labels: {app.kubernetes.io/part-of: bootstrap}
rules:
- {apiGroups: [certificates.k8s.io], resources: [certificatesigningrequests], verbs: [get, list, watch]}
- {apiGroups: [certificates.k8s.io], resources: [certificatesigningrequests/approval], verbs: [update]}
- {apiGroups: [certificates.k8s.io], resources: [signers], resourceNames: [kubernetes.io/kubelet-serving], verbs: [approve]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: approver
  labels: {app.kubernetes.io/part-of: bootstrap}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: approver}
subjects:
- {kind: ServiceAccount, namespace: kube-system, name: approver}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: approver
  namespace: kube-system
  labels: {app.kubernetes.io/part-of: bootstrap}
  annotations:
    config.kubernetes.io/depends-on: >-
      apps/namespaces/kube-system/Deployment/cloud-controller,
      /namespaces/kube-system/ServiceAccount/approver,
      rbac.authorization.k8s.io/ClusterRole/approver,
      rbac.authorization.k8s.io/ClusterRoleBinding/approver
spec:
  replicas: 1
  selector:
    matchLabels: {app: approver}
  template:
    metadata:
      labels: {app: approver}
    spec:
      serviceAccountName: approver
      containers:
      - name: approver
        image: registry.example.com/approver:1.0
