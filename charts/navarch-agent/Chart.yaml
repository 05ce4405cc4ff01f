apiVersion: v2
name: navarch-agent
description: The agent with which a cluster joins a Navarch hub in pull mode
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: '>=1.29.0-0'
home: https://github.com/navarch-io/navarch
keywords: [multi-cluster, karmada]
