# Members that are not ready get a NoExecute taint, and lose it when they are ready again.
apiVersion: policy.karmada.io/v1alpha1
kind: ClusterTaintPolicy
metadata: {name: outage}
spec:
  addOnConditions: [{conditionType: Ready, operator: NotIn, statusValues: ["True"]}]
  removeOnConditions: [{conditionType: Ready, operator: In, statusValues: ["True"]}]
  taints: [{key: outage, effect: NoExecute}]
---
# shop moves to member2 a minute after member1 is tainted, and returns once member1 has been healthy for ten.
apiVersion: policy.karmada.io/v1alpha1
kind: PropagationPolicy
metadata:
  name: shop
  annotations: {navarch.io/failback-after: 10m}
spec:
  resourceSelectors: [{apiVersion: apps/v1, kind: Deployment, name: shop}]
  propagateDeps: true
  placement:
    clusterAffinities:
    - {affinityName: primary, clusterNames: [member1]}
    - {affinityName: backup, clusterNames: [member2]}
    clusterTolerations: [{key: outage, operator: Exists, effect: NoExecute, tolerationSeconds: 60}]
