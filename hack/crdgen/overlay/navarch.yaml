- crds: [navarch.io_nodelifecyclepolicies]
  columns:
  - {name: Action, type: string, jsonPath: .spec.action}
  - &ready {name: Ready, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].status'}
  - &reason {name: Reason, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].reason'}
  - &age {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
  fields:
    .: Has members' unready Nodes checked against the provider of their machines.
    spec:
      x-kubernetes-validations:
      - rule: duration(self.pollInterval) >= duration('100ms') && duration(self.requestTimeout) >= duration('100ms')
        message: pollInterval and requestTimeout must be at least 100ms
    spec.clusters: The members that it covers. Empty means all. No member may have two policies.
    spec.action: Delete deletes and taints Nodes. Report gives the same verdicts and changes nothing.
    spec.provider:
      description: Who knows the machines.
      x-kubernetes-validations:
      - rule: '[has(self.huawei), has(self.clusterAPI), has(self.http)].exists_one(given, given)'
        message: give exactly one of huawei, clusterAPI and http; for members with different providers, write a policy each
    spec.provider.huawei: Huawei Cloud ECS. The Secret has accessKey and secretKey.
    spec.provider.clusterAPI: Cluster API Machines. The Secret has kubeconfig; without one, the member manages itself.
    spec.provider.http: Any service that answers GET url?providerID=…&cluster=…. The Secret has token, caBundle or both.
    spec.confirmations: How many answers in a row must say gone.
    spec.includeControlPlane: Lets control-plane Nodes be deleted and tainted too.
    spec.requestsPerSecond: Shared by all members that use one account.
    spec.maxAbsentPercent: The share of Nodes, rounded up, that may be absent before the breaker holds deletions.
    spec.notReadyPercent: The share of unready Nodes from which the breaker holds deletions.
    spec.maxDeletesPerHour: For each member.
    spec.outOfService: Also taints a stopped machine's Node out-of-service, which frees its Pods and volumes.
    spec.notReadyFor:
      description: How long a Node must have been unready before it may be deleted.
      <<: &duration
        maxLength: 48
        pattern: ^([0-9]{1,5}(\.[0-9]{1,3})?(ms|s|m|h)){1,4}$
    spec.confirmFor:
      description: The least time from the first to the last of the answers that say gone.
      <<: *duration
    spec.minNodeAge:
      description: Younger Nodes are never deleted.
      <<: *duration
    spec.leaseQuietFor:
      description: How long a Node's Lease must have gone unrenewed.
      <<: *duration
    spec.pollInterval:
      description: The time between rounds of questions.
      <<: *duration
    spec.requestTimeout:
      description: How long one answer may take.
      <<: *duration
    spec.deleteInterval:
      description: The least time between two deletions in a member.
      <<: *duration
    spec.outOfServiceAfter:
      description: How long a machine must have been stopped for outOfService.
      <<: *duration

- crds: [navarch.io_tolerationpolicies]
  columns:
  - {name: When, type: string, jsonPath: .spec.when}
  - *ready
  - *reason
  - *age
  fields:
    .: Adds tolerations to the Pod templates of workloads in members.
    spec.clusters: The members that it covers. Empty means all.
    spec.resourceSelectors: The workloads that it covers. An empty namespace means any.
    spec.wellKnown: Named sets of NoSchedule taints to tolerate.
    spec.tolerations: Any others.
    spec.when: Always, or TaintPresent for only those members where a Node has the taint, and from then on.
    spec.includeUnmanaged: Also covers the members' own workloads that match.

- crds: [navarch.io_members]
  columns:
  - {name: Nodes, type: integer, jsonPath: .status.nodeLifecycle.nodes}
  - {name: NotReady, type: integer, jsonPath: .status.nodeLifecycle.notReady}
  - {name: Node-Policy, type: string, jsonPath: .spec.nodeLifecycle.policy}
  - *age
  fields:
    .: Where the hub and one member's controllers meet. Navarch writes it; do not edit it.
    # Go reads a MicroTime only with six digits.
    status.nodeLifecycle.deletions.[]: {pattern: '^[0-9]{4}-[0-9]{2}-[0-9]{2}T[0-9]{2}:[0-9]{2}:[0-9]{2}\.[0-9]{6}Z$'}
