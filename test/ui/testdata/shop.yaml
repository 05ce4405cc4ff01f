# Beside examples/web.yaml: something in each state that the dashboard shows.
apiVersion: v1
kind: Namespace
metadata: {name: payments}
---
apiVersion: policy.karmada.io/v1alpha1
kind: ClusterPropagationPolicy
metadata: {name: everywhere}
spec:
  resourceSelectors:
  - {apiVersion: apps/v1, kind: Deployment, namespace: shop}
  - {apiVersion: v1, kind: ConfigMap, namespace: shop}
  placement: {}
---
apiVersion: policy.karmada.io/v1alpha1
kind: PropagationPolicy
metadata: {name: two-members, namespace: payments}
spec:
  resourceSelectors: [{apiVersion: apps/v1, kind: Deployment}]
  placement: {clusterAffinity: {clusterNames: [member1, member2]}}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: settings, namespace: shop, annotations: {navarch.io/on-drift: Report}}
data: {currency: EUR}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: alice, namespace: payments}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "navarch:tenant"}
subjects: [{apiGroup: rbac.authorization.k8s.io, kind: User, name: alice}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: checkout, namespace: shop}
spec:
  replicas: 2
  selector: {matchLabels: {app: checkout}}
  template:
    metadata: {labels: {app: checkout}}
    spec: {containers: [{name: main, image: "checkout:1", resources: {requests: {cpu: 1, memory: 4Gi}}}]}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: search, namespace: shop}
spec:
  replicas: 3
  selector: {matchLabels: {app: search}}
  template:
    metadata: {labels: {app: search}}
    spec: {containers: [{name: main, image: "search:1", resources: {requests: {cpu: 3, memory: 12Gi}}}]}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: ledger, namespace: payments}
spec:
  replicas: 2
  selector: {matchLabels: {app: ledger}}
  template:
    metadata: {labels: {app: ledger}}
    spec: {containers: [{name: main, image: "ledger:1", resources: {requests: {cpu: 1, memory: 6Gi}}}]}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: fraud, namespace: payments}
spec:
  replicas: 1
  selector: {matchLabels: {app: fraud}}
  template:
    metadata: {labels: {app: fraud}, annotations: {sandbox.navarch.io/outcome: unready}}
    spec: {containers: [{name: main, image: "fraud:1", resources: {requests: {cpu: 2, memory: 8Gi}}}]}
