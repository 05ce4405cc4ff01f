apiVersion: navarch.io/v1alpha1
kind: RolloutPolicy
metadata: {name: careful, namespace: shop}
spec:
  resourceSelectors: [{apiVersion: apps/v1, kind: Deployment, name: checkout}]
  stages:
  - {name: canary, clusters: {clusterNames: [member1]}}
  - {name: rest, clusters: {}, approval: Manual}
