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
