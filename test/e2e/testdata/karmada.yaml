# What `kubectl get -o yaml` gives of a Karmada control plane with two members. The specs fill in what is in capitals.
apiVersion: cluster.karmada.io/v1alpha1
kind: Cluster
metadata: {name: east, labels: {tier: edge}, finalizers: [karmada.io/cluster-controller], uid: 6f1c0c1e-0000-4000-8000-000000000001, resourceVersion: "811"}
spec:
  id: EAST_ID
  syncMode: Push
  apiEndpoint: EAST_URL
  region: north
  secretRef: {namespace: karmada-cluster, name: east}
  impersonatorSecretRef: {namespace: karmada-cluster, name: east-impersonator}
  taints: [{key: cluster.karmada.io/not-ready, effect: NoSchedule, timeAdded: "2026-01-05T10:00:00Z"}]
  resourceModels:
  - {grade: 0, ranges: [{name: cpu, min: "0", max: "1"}, {name: memory, min: "0", max: 4Gi}]}
  - {grade: 1, ranges: [{name: cpu, min: "1", max: "9223372036854775807"}, {name: memory, min: 4Gi, max: "9223372036854775807"}]}
status: {kubernetesVersion: v1.34.3}
---
apiVersion: cluster.karmada.io/v1alpha1
kind: Cluster
metadata: {name: member1, finalizers: [karmada.io/cluster-controller]}
spec: {id: MEMBER1_ID, syncMode: Push, apiEndpoint: MEMBER1_URL, secretRef: {namespace: karmada-cluster, name: member1}}
---
apiVersion: v1
kind: Namespace
metadata: {name: karmada-cluster, labels: {karmada.io/system: "true"}}
---
apiVersion: v1
kind: Secret
metadata: {name: east, namespace: karmada-cluster, labels: {karmada.io/system: "true"}}
data: {caBundle: EAST_CA, token: EAST_TOKEN}
---
apiVersion: v1
kind: Namespace
metadata: {name: SHOP, labels: {kubernetes.io/metadata.name: SHOP, team: shop}}
spec: {finalizers: [kubernetes]}
---
apiVersion: policy.karmada.io/v1alpha1
kind: PropagationPolicy
metadata:
  name: web
  namespace: SHOP
  labels: {propagationpolicy.karmada.io/permanent-id: 0b7e6f0a-1111-4000-8000-000000000001}
  finalizers: [karmada.io/propagation-policy-controller]
spec:
  conflictResolution: Abort
  preemption: Never
  priority: 0
  propagateDeps: true
  schedulerName: default-scheduler
  resourceSelectors: [{apiVersion: apps/v1, kind: Deployment, name: web, namespace: SHOP}]
  placement:
    clusterAffinity: {clusterNames: [east, member1]}
    replicaScheduling: {replicaSchedulingType: Divided, replicaDivisionPreference: Weighted}
---
# It came later, so it has neither Deployment, though it outranks their policies.
apiVersion: policy.karmada.io/v1alpha1
kind: PropagationPolicy
metadata: {name: greedy, namespace: SHOP}
spec:
  priority: 10
  resourceSelectors: [{apiVersion: apps/v1, kind: Deployment, namespace: SHOP}]
  placement: {clusterAffinity: {clusterNames: [east]}}
---
# Its placement was edited, and waits for the template to be.
apiVersion: policy.karmada.io/v1alpha1
kind: PropagationPolicy
metadata: {name: slow, namespace: SHOP}
spec:
  activationPreference: Lazy
  resourceSelectors: [{apiVersion: apps/v1, kind: Deployment, name: slow, namespace: SHOP}]
  placement: {clusterAffinity: {clusterNames: [member1]}}
---
apiVersion: policy.karmada.io/v1alpha1
kind: OverridePolicy
metadata: {name: mirror, namespace: SHOP}
spec:
  resourceSelectors: [{apiVersion: apps/v1, kind: Deployment, name: web, namespace: SHOP}]
  overrideRules:
  - targetCluster: {labelSelector: {matchLabels: {tier: edge}}}
    overriders: {imageOverrider: [{component: Registry, operator: replace, value: mirror.example}]}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
  namespace: SHOP
  generation: 4
  uid: 6f1c0c1e-0000-4000-8000-000000000002
  labels: {propagationpolicy.karmada.io/permanent-id: 0b7e6f0a-1111-4000-8000-000000000001}
  annotations:
    propagationpolicy.karmada.io/name: web
    propagationpolicy.karmada.io/namespace: SHOP
    kubectl.kubernetes.io/last-applied-configuration: '{"kind":"Deployment"}'
spec:
  replicas: 5
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}, creationTimestamp: null}
    spec:
      containers: [{name: main, image: "app:1"}]
      volumes: [{name: settings, configMap: {name: settings}}]
status: {replicas: 5, readyReplicas: 5, observedGeneration: 4}
---
# No scheduler would divide five evenly as one and four. A failover did.
apiVersion: work.karmada.io/v1alpha2
kind: ResourceBinding
metadata:
  name: web-deployment
  namespace: SHOP
  labels:
    propagationpolicy.karmada.io/permanent-id: 0b7e6f0a-1111-4000-8000-000000000001
    resourcebinding.karmada.io/permanent-id: 0b7e6f0a-2222-4000-8000-000000000001
  annotations:
    propagationpolicy.karmada.io/name: web
    propagationpolicy.karmada.io/namespace: SHOP
    policy.karmada.io/applied-placement: '{"clusterAffinity":{"clusterNames":["east","member1"]},"replicaScheduling":{"replicaSchedulingType":"Divided","replicaDivisionPreference":"Weighted"}}'
    resourcebinding.karmada.io/dependencies: '[{"apiVersion":"v1","kind":"ConfigMap","namespace":"SHOP","name":"settings"}]'
  finalizers: [karmada.io/binding-controller, karmada.io/binding-dependencies-distributor]
  ownerReferences: [{apiVersion: apps/v1, kind: Deployment, name: web, uid: 6f1c0c1e-0000-4000-8000-000000000002, controller: true, blockOwnerDeletion: true}]
spec:
  resource: {apiVersion: apps/v1, kind: Deployment, name: web, namespace: SHOP, uid: 6f1c0c1e-0000-4000-8000-000000000002, resourceVersion: "902"}
  replicas: 5
  propagateDeps: true
  conflictResolution: Abort
  schedulerName: default-scheduler
  rescheduleTriggeredAt: "2026-01-02T10:00:00Z"
  placement:
    clusterAffinity: {clusterNames: [east, member1]}
    replicaScheduling: {replicaSchedulingType: Divided, replicaDivisionPreference: Weighted}
  clusters: [{name: member1, replicas: 4}, {name: east, replicas: 1}]
status: {lastScheduledTime: "2026-01-05T10:00:00Z", schedulerObservedGeneration: 3}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: settings, namespace: SHOP}
data: {key: karmada}
---
apiVersion: work.karmada.io/v1alpha2
kind: ResourceBinding
metadata:
  name: settings-configmap
  namespace: SHOP
  labels: {resourcebinding.karmada.io/depended-by-5bdc5c4dcf: 0b7e6f0a-2222-4000-8000-000000000001}
  finalizers: [karmada.io/binding-controller]
spec:
  resource: {apiVersion: v1, kind: ConfigMap, name: settings, namespace: SHOP}
  requiredBy: [{namespace: SHOP, name: web-deployment, clusters: [{name: member1, replicas: 4}, {name: east, replicas: 1}]}]
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: slow
  namespace: SHOP
  labels: {propagationpolicy.karmada.io/permanent-id: 0b7e6f0a-1111-4000-8000-000000000002}
  annotations: {propagationpolicy.karmada.io/name: slow, propagationpolicy.karmada.io/namespace: SHOP}
spec:
  replicas: 1
  revisionHistoryLimit: 10
  progressDeadlineSeconds: 600
  strategy: {type: RollingUpdate, rollingUpdate: {maxSurge: 25%, maxUnavailable: 25%}}
  selector: {matchLabels: {app: slow}}
  template:
    metadata: {labels: {app: slow}}
    spec:
      containers: [{name: main, image: "app:1"}]
---
apiVersion: work.karmada.io/v1alpha2
kind: ResourceBinding
metadata:
  name: slow-deployment
  namespace: SHOP
  labels: {resourcebinding.karmada.io/permanent-id: 0b7e6f0a-2222-4000-8000-000000000002}
  annotations: {propagationpolicy.karmada.io/name: slow, propagationpolicy.karmada.io/namespace: SHOP}
spec:
  resource: {apiVersion: apps/v1, kind: Deployment, name: slow, namespace: SHOP}
  replicas: 1
  placement: {clusterAffinity: {clusterNames: [east]}}
  clusters: [{name: east, replicas: 1}]
---
apiVersion: policy.karmada.io/v1alpha1
kind: ClusterPropagationPolicy
metadata: {name: SHOP}
spec:
  resourceSelectors: [{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, name: "SHOP:viewer"}, {apiVersion: v1, kind: Service, namespace: SHOP}]
  placement: {clusterAffinity: {clusterNames: [east]}}
---
apiVersion: policy.karmada.io/v1alpha1
kind: ClusterOverridePolicy
metadata: {name: SHOP}
spec:
  resourceSelectors: [{apiVersion: v1, kind: Namespace, name: SHOP}]
  overrideRules:
  - targetCluster: {clusterNames: [east]}
    overriders: {labelsOverrider: [{operator: add, value: {mesh: enabled}}]}
---
apiVersion: policy.karmada.io/v1alpha1
kind: OverridePolicy
metadata: {name: private, namespace: SHOP}
spec:
  resourceSelectors: [{apiVersion: v1, kind: Service, namespace: SHOP}]
  overrideRules:
  - overriders:
      annotationsOverrider: [{operator: add, value: {example.com/internal: "true"}}]
      plaintext: [{operator: add, path: /spec/loadBalancerSourceRanges, value: [10.0.0.0/8]}]
---
apiVersion: v1
kind: Service
metadata:
  name: front
  namespace: SHOP
  labels: {clusterpropagationpolicy.karmada.io/permanent-id: 0b7e6f0a-1111-4000-8000-000000000003}
  annotations: {clusterpropagationpolicy.karmada.io/name: SHOP}
spec: {type: LoadBalancer, clusterIP: 10.96.7.7, ports: [{port: 80, nodePort: 30077}]}
---
apiVersion: work.karmada.io/v1alpha2
kind: ResourceBinding
metadata: {name: front-service, namespace: SHOP, annotations: {clusterpropagationpolicy.karmada.io/name: SHOP}}
spec:
  resource: {apiVersion: v1, kind: Service, name: front, namespace: SHOP}
  placement: {clusterAffinity: {clusterNames: [east]}}
  clusters: [{name: east}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: "SHOP:viewer"
  labels: {clusterpropagationpolicy.karmada.io/permanent-id: 0b7e6f0a-1111-4000-8000-000000000003}
  annotations: {clusterpropagationpolicy.karmada.io/name: SHOP}
rules: [{apiGroups: [""], resources: [pods], verbs: [get]}]
---
apiVersion: work.karmada.io/v1alpha2
kind: ClusterResourceBinding
metadata:
  name: SHOP.viewer-clusterrole
  labels: {clusterresourcebinding.karmada.io/permanent-id: 0b7e6f0a-2222-4000-8000-000000000003}
  annotations: {clusterpropagationpolicy.karmada.io/name: SHOP}
  finalizers: [karmada.io/cluster-resource-binding-controller]
spec:
  resource: {apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, name: "SHOP:viewer"}
  placement: {clusterAffinity: {clusterNames: [east]}}
  clusters: [{name: east}]
---
apiVersion: v1
kind: Secret
metadata: {name: sh.helm.release.v1.shop.v1, namespace: SHOP, labels: {owner: helm}}
type: helm.sh/release.v1
data: {release: aHVudGVyMg==}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: coupons.SHOP.example}
spec:
  group: SHOP.example
  scope: Namespaced
  names: {kind: Coupon, plural: coupons}
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]
---
apiVersion: SHOP.example/v1
kind: Coupon
metadata: {name: spring, namespace: SHOP}
spec: {percent: 10}
---
apiVersion: autoscaling.karmada.io/v1alpha1
kind: FederatedHPA
metadata: {name: web, namespace: SHOP}
spec: {maxReplicas: 9, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}}
---
apiVersion: apps.karmada.io/v1alpha1
kind: WorkloadRebalancer
metadata: {name: SHOP}
spec: {workloads: [{apiVersion: apps/v1, kind: Deployment, name: web, namespace: SHOP}]}
