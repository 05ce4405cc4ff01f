# These are groups of `navarch kubeconfig`. On a hub that runs workloads, its owner decides how its users are treated.
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: PriorityLevelConfiguration
metadata:
  name: navarch-tenants
  annotations: {navarch.io/hub-mode: dedicated}
spec:
  type: Limited
  limited:
    nominalConcurrencyShares: 20
    lendablePercent: 50
    limitResponse: {type: Queue, queuing: {queues: 128, handSize: 6, queueLengthLimit: 50}}
---
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: FlowSchema
metadata:
  name: navarch-tenants
  annotations: {navarch.io/hub-mode: dedicated}
spec:
  priorityLevelConfiguration: {name: navarch-tenants}
  matchingPrecedence: 2100
  distinguisherMethod: {type: ByUser}
  rules:
  - subjects:
    - {kind: Group, group: {name: "navarch:tenants"}}
    - {kind: Group, group: {name: "navarch:viewers"}}
    resourceRules: [{verbs: ["*"], apiGroups: ["*"], resources: ["*"], namespaces: ["*"], clusterScope: true}]
    nonResourceRules: [{verbs: ["*"], nonResourceURLs: ["*"]}]
