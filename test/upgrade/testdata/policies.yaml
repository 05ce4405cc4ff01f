apiVersion: v1
kind: Namespace
metadata: {name: shop}
---
apiVersion: policy.karmada.io/v1alpha1
kind: PropagationPolicy
metadata: {name: probe}
spec:
  resourceSelectors:
  - {apiVersion: v1, kind: ConfigMap, name: probe}
  placement:
    clusterTolerations: [{key: maintenance, operator: Exists}]
---
apiVersion: policy.karmada.io/v1alpha1
kind: ClusterPropagationPolicy
metadata: {name: quotas}
spec:
  resourceSelectors:
  - {apiVersion: v1, kind: ResourceQuota, namespace: shop}
  placement:
    clusterAffinity: {clusterNames: [member1, member2]}
---
# Five replicas do not divide evenly, so the member that has the odd one must keep it.
apiVersion: policy.karmada.io/v1alpha1
kind: PropagationPolicy
metadata: {name: web}
spec:
  resourceSelectors:
  - {apiVersion: apps/v1, kind: Deployment, name: web}
  - {apiVersion: v1, kind: Service, name: web}
  propagateDeps: true
  placement:
    clusterAffinity: {clusterNames: [member1, member2]}
    replicaScheduling: {replicaSchedulingType: Divided, replicaDivisionPreference: Weighted}
---
apiVersion: policy.karmada.io/v1alpha1
kind: OverridePolicy
metadata: {name: web}
spec:
  resourceSelectors:
  - {apiVersion: apps/v1, kind: Deployment, name: web}
  overrideRules:
  - targetCluster: {clusterNames: [member2]}
    overriders:
      imageOverrider: [{component: Registry, operator: replace, value: mirror.example}]
---
apiVersion: policy.karmada.io/v1alpha1
kind: PropagationPolicy
metadata: {name: duplicated}
spec:
  resourceSelectors:
  - {apiVersion: apps/v1, kind: Deployment, name: staged}
  - {apiVersion: apps/v1, kind: StatefulSet, name: cache}
  - {apiVersion: batch/v1, kind: Job, name: finished}
  placement:
    clusterAffinity: {clusterNames: [member1, member2]}
---
apiVersion: navarch.io/v1alpha1
kind: RolloutPolicy
metadata: {name: staged}
spec:
  resourceSelectors:
  - {apiVersion: apps/v1, kind: Deployment, name: staged}
  stages:
  - {name: canary, clusters: {clusterNames: [member1]}}
  - {name: rest, approval: Manual}
---
apiVersion: policy.karmada.io/v1alpha1
kind: PropagationPolicy
metadata: {name: moving}
spec:
  resourceSelectors:
  - {apiVersion: apps/v1, kind: Deployment, name: moving}
  placement:
    clusterAffinities:
    - {affinityName: primary, clusterNames: [member3]}
    - {affinityName: backup, clusterNames: [member2]}
---
# The Pod in the backup does not become ready by itself, which keeps the failover task open.
apiVersion: policy.karmada.io/v1alpha1
kind: OverridePolicy
metadata: {name: moving}
spec:
  resourceSelectors:
  - {apiVersion: apps/v1, kind: Deployment, name: moving}
  overrideRules:
  - targetCluster: {clusterNames: [member2]}
    overriders:
      plaintext: [{operator: add, path: /spec/template/metadata/annotations, value: {sandbox.navarch.io/outcome: unready}}]
---
apiVersion: policy.karmada.io/v1alpha1
kind: PropagationPolicy
metadata: {name: lazy}
spec:
  resourceSelectors:
  - {apiVersion: apps/v1, kind: Deployment, name: lazy}
  activationPreference: Lazy
  placement:
    clusterAffinity: {clusterNames: [member1]}
---
apiVersion: policy.karmada.io/v1alpha1
kind: PropagationPolicy
metadata: {name: database}
spec:
  resourceSelectors:
  - {apiVersion: apps/v1, kind: Deployment, name: database}
  propagateDeps: true
  placement:
    clusterAffinity: {clusterNames: [member1]}
---
apiVersion: policy.karmada.io/v1alpha1
kind: PropagationPolicy
metadata: {name: divided}
spec:
  resourceSelectors:
  - {apiVersion: apps/v1, kind: Deployment, name: autoscaled}
  - {apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, name: autoscaled}
  - {apiVersion: batch/v1, kind: Job, name: indexed}
  placement:
    clusterAffinity: {clusterNames: [member1, member2]}
    replicaScheduling: {replicaSchedulingType: Divided, replicaDivisionPreference: Weighted}
---
apiVersion: policy.karmada.io/v1alpha1
kind: PropagationPolicy
metadata: {name: running}
spec:
  resourceSelectors:
  - {apiVersion: batch/v1, kind: Job, name: running}
  placement:
    clusterAffinity: {clusterNames: [member2]}
