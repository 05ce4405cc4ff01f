# The manager, the agents and the tenants each get their own share of the hub's API server, so that none can starve another.
# Kubernetes' own levels have 245 shares together, and its schemas for nodes and controllers come first (precedence below 1000).
# So a hub that also runs workloads keeps most of its capacity for them, and they can borrow much of what Navarch leaves idle.
#
# The manager's requests take turns by namespace. A flood in one namespace thus delays neither other tenants nor the leader's Lease.
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: PriorityLevelConfiguration
metadata:
  name: navarch-manager
spec:
  type: Limited
  limited:
    nominalConcurrencyShares: 40
    lendablePercent: 50
    limitResponse: {type: Queue, queuing: {queues: 64, handSize: 6, queueLengthLimit: 50}}
---
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: FlowSchema
metadata:
  name: navarch-manager
spec:
  priorityLevelConfiguration: {name: navarch-manager}
  matchingPrecedence: 2000
  distinguisherMethod: {type: ByNamespace}
  rules:
  - subjects: [{kind: User, user: {name: "navarch:manager"}}]
    resourceRules: [{verbs: ["*"], apiGroups: ["*"], resources: ["*"], namespaces: ["*"], clusterScope: true}]
    nonResourceRules: [{verbs: ["*"], nonResourceURLs: ["*"]}]
