# Brings up a member whose Nodes all wait for a cloud controller. Apply this folder to the hub once; from then on
# joining a member is the only step. Put your own images in place of those from registry.example.com.
apiVersion: policy.karmada.io/v1alpha1
kind: ClusterPropagationPolicy
metadata:
  name: bootstrap
spec:
  # Objects in kube-system are matched only where the namespace is named.
  resourceSelectors:
  - {apiVersion: v1, kind: ServiceAccount, namespace: kube-system, labelSelector: {matchLabels: {app.kubernetes.io/part-of: bootstrap}}}
  - {apiVersion: apps/v1, kind: Deployment, namespace: kube-system, labelSelector: {matchLabels: {app.kubernetes.io/part-of: bootstrap}}}
  - {apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, labelSelector: {matchLabels: {app.kubernetes.io/part-of: bootstrap}}}
  - {apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, labelSelector: {matchLabels: {app.kubernetes.io/part-of: bootstrap}}}
  - {apiVersion: apps/v1, kind: Deployment, namespace: storefront}
  placement: {}
---
# The cloud controller is what lifts the taint, so it alone has to run in spite of it.
apiVersion: navarch.io/v1alpha1
kind: TolerationPolicy
metadata:
  name: cloud-controller
spec:
  resourceSelectors:
  - {apiVersion: apps/v1, kind: Deployment, namespace: kube-system, name: cloud-controller}
  wellKnown: [Uninitialized, ControlPlane]
