# Agents have no common user or group, because an agent may be given any kubeconfig. So this matches the requests that agents make.
# Each user has its own turn, so one agent cannot delay the heartbeat of another.
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: PriorityLevelConfiguration
metadata:
  name: navarch-agents
spec:
  type: Limited
  limited:
    nominalConcurrencyShares: 20
    lendablePercent: 75
    limitResponse: {type: Queue, queuing: {queues: 128, handSize: 6, queueLengthLimit: 50}}
---
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: FlowSchema
metadata:
  name: navarch-agents
spec:
  priorityLevelConfiguration: {name: navarch-agents}
  matchingPrecedence: 2200
  distinguisherMethod: {type: ByUser}
  rules:
  - subjects: [{kind: Group, group: {name: "system:authenticated"}}]
    resourceRules:
    - {verbs: [get, list, watch, update, patch], apiGroups: [work.karmada.io], resources: [works, works/status], namespaces: ["*"]}
    - {verbs: [get, list, watch, update, patch], apiGroups: [navarch.io], resources: [members, members/status], namespaces: ["*"]}
    - {verbs: [get, update, patch], apiGroups: [cluster.karmada.io], resources: [clusters/status], clusterScope: true}
    - {verbs: [get, update, patch], apiGroups: [coordination.k8s.io], resources: [leases], namespaces: [karmada-cluster]}
