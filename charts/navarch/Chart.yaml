apiVersion: v2
name: navarch
description: A multi-cluster control plane for Kubernetes
type: application
version: 0.1.0
appVersion: 0.1.0
# For sidecar containers.
kubeVersion: '>=1.29.0-0'
home: https://github.com/navarch-io/navarch
keywords: [multi-cluster, karmada]
