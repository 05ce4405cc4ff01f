# Last. Its Namespace goes before it with no annotation.
apiVersion: v1
kind: Namespace
metadata:
  name: storefront
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: storefront
  namespace: storefront
  annotations:
    config.kubernetes.io/depends-on: apps/namespaces/kube-system/Deployment/approver
spec:
  replicas: 2
  selector:
    matchLabels: {app: storefront}
  template:
    metadata:
      labels: {app: storefront}
    spec:
      containers:
      - name: storefront
        image: nginx:1.27
