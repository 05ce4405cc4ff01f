# What Navarch adds to the generated CRDs. A field given as a string is its description.
# Rules that span fields, and refusals, are the admission policies in crds/admission.
- crds: [policy.karmada.io_propagationpolicies, policy.karmada.io_clusterpropagationpolicies]
  fields:
    .: Selects objects on the hub and says which members get them.
    spec.resourceSelectors:
      description: The objects that this policy claims. Any one selector may match.
      maxItems: 1000
    spec.resourceSelectors.[].apiVersion: The object's group and a version that the hub serves, such as apps/v1.
    spec.resourceSelectors.[].kind: The object's kind.
    spec.resourceSelectors.[].namespace: Empty means the policy's own, or for a cluster-wide policy all but kube-*.
    spec.resourceSelectors.[].name: Selects one object. With it, labelSelector is not consulted.
    spec.resourceSelectors.[].labelSelector: Selects objects by their labels.
    spec.priority: Of the policies that match an unclaimed object, the highest claims it.
    spec.preemption: Always takes the named objects from a policy of lower priority.
    spec.activationPreference: Lazy holds this policy's changes back until a user next edits the object.
    spec.conflictResolution: What to do when a member already has the object. Overwrite adopts it; Abort leaves it and reports.
    spec.preserveResourcesOnDeletion: Leaves members' copies running when the object is deleted or a member is unjoined. A copy that the placement leaves still goes.
    spec.suspension: Stops writes to members. Status still comes back.
    spec.suspension.dispatching: Suspends every member.
    spec.suspension.dispatchingOnClusters: Suspends the named members.
    spec.placement: Where the objects go. Empty means a full copy in every member.
    spec.placement.clusterAffinity: The members to choose from. All of its parts must agree.
    spec.placement.clusterAffinity.clusterNames: Only these members.
    spec.placement.clusterAffinity.exclude: Never these members.
    spec.placement.clusterAffinity.labelSelector: Members by their Cluster's labels.
    spec.placement.clusterAffinity.fieldSelector: Members by provider, region or zone, with In or NotIn.
    spec.placement.clusterTolerations: Taints of a Cluster that do not keep the objects away.
    spec.placement.replicaScheduling: How replicas are shared. Absent means Duplicated.
    spec.placement.replicaScheduling.replicaSchedulingType: Duplicated gives each member all replicas; Divided shares them out.
    spec.placement.replicaScheduling.replicaDivisionPreference: Weighted, which is also what empty means.
    spec.placement.replicaScheduling.weightPreference.staticWeightList: A member has the largest weight that matches it. With no match at all, each weighs 1.

- crds: [work.karmada.io_resourcebindings, work.karmada.io_clusterresourcebindings]
  fields:
    .: Where one object is placed, and what each member reports of it.
    spec.resource: The template on the hub.
    spec.clusters: The members that get the object, with their replicas.
    spec.suspension.scheduling: Keeps the placement as it is.
    spec.rescheduleTriggeredAt: Divides the replicas afresh, once for each new value.
    status.aggregatedStatus: One entry for each member.

- crds: [work.karmada.io_works]
  fields:
    .: Manifests for the member whose execution namespace holds this Work.
    spec.workload.manifests:
      description: Whole objects, each with apiVersion, kind and metadata.name.
      maxItems: 1000
    spec.suspendDispatching: Stops creates, updates and repairs in the member. Deletion still goes through.
    spec.preserveResourcesOnDeletion: Leaves the objects in the member when this Work is deleted.

- crds: [cluster.karmada.io_clusters]
  columns:
  - {name: Version, type: string, jsonPath: .status.kubernetesVersion}
  - {name: Mode, type: string, jsonPath: .spec.syncMode}
  - {name: Ready, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].status'}
  - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
  - {name: Zones, type: string, jsonPath: .spec.zones, priority: 1}
  - {name: Region, type: string, jsonPath: .spec.region, priority: 1}
  - {name: Provider, type: string, jsonPath: .spec.provider, priority: 1}
  - {name: API-Endpoint, type: string, jsonPath: .spec.apiEndpoint, priority: 1}
  - {name: Proxy-URL, type: string, jsonPath: .spec.proxyURL, priority: 1}
  fields:
    .:
      description: A member of the fleet. `navarch join` makes one.
      x-kubernetes-validations:
      - rule: self.metadata.name.matches('^[a-z0-9]([-a-z0-9]{0,46}[a-z0-9])?$')
        message: a Cluster's name must be at most 48 lower-case letters, digits and hyphens, with no hyphen at either end
    spec.id: The UID of the member's kube-system namespace.
    spec.syncMode: Push, in which the hub dials the member.
    spec.apiEndpoint: The URL of the member's API server.
    spec.secretRef: The hub Secret with the keys token and caBundle.
    spec.insecureSkipTLSVerification: Does not check the member's certificate.
    spec.proxyURL: An http, https or socks5 proxy before the member.
    spec.proxyHeader: Headers for the proxy's CONNECT request.
    spec.provider: &label
      maxLength: 63
      pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$
    spec.region: *label
    spec.zone: *label
    spec.zones: {maxItems: 100}
    spec.zones.[]: *label
    spec.taints:
      description: Keep new workloads away unless their policy tolerates them.
      maxItems: 100
    spec.taints.[].key:
      maxLength: 317
      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
    spec.taints.[].value: *label
    spec.taints.[].effect: {enum: [NoSchedule, PreferNoSchedule, NoExecute]}
    spec.resourceModels.[].ranges: {minItems: 1, maxItems: 8}
    spec.resourceModels:
      description: The grades by which status.resourceSummary.allocatableModelings counts Nodes.
      maxItems: 32
      default:
      - {grade: 0, ranges: [{name: cpu, min: "0", max: "1"}, {name: memory, min: "0", max: "4Gi"}]}
      - {grade: 1, ranges: [{name: cpu, min: "1", max: "2"}, {name: memory, min: "4Gi", max: "16Gi"}]}
      - {grade: 2, ranges: [{name: cpu, min: "2", max: "4"}, {name: memory, min: "16Gi", max: "32Gi"}]}
      - {grade: 3, ranges: [{name: cpu, min: "4", max: "8"}, {name: memory, min: "32Gi", max: "64Gi"}]}
      - {grade: 4, ranges: [{name: cpu, min: "8", max: "16"}, {name: memory, min: "64Gi", max: "128Gi"}]}
      - {grade: 5, ranges: [{name: cpu, min: "16", max: "32"}, {name: memory, min: "128Gi", max: "256Gi"}]}
      - {grade: 6, ranges: [{name: cpu, min: "32", max: "64"}, {name: memory, min: "256Gi", max: "512Gi"}]}
      - {grade: 7, ranges: [{name: cpu, min: "64", max: "128"}, {name: memory, min: "512Gi", max: "1Ti"}]}
      - {grade: 8, ranges: [{name: cpu, min: "128", max: "9223372036854775807"}, {name: memory, min: "1Ti", max: "9223372036854775807"}]}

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
