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
    spec.placement.clusterTolerations.[].tolerationSeconds: How long the objects stay after a NoExecute taint was added. Empty means for good.
    spec.failover.cluster: How the objects leave a member whose NoExecute taint they do not tolerate.
    spec.failover.cluster.purgeMode: Gracefully keeps the old copy until its replacement is healthy. Directly removes it first.
    spec.failover.cluster.statePreservation: Values of the old copy's status, which a sole replacement gets as labels under Directly.
    spec.failover.application: Moves an object out of a member in which it stays unhealthy. It needs propagateDeps.
    spec.failover.application.decisionConditions.tolerationSeconds: How long it may be unhealthy with no progress. A copy that has never been healthy gets longer.
    spec.failover.application.purgeMode: Gracefully keeps the old copy until its replacement is healthy, Directly removes it first, and Never leaves it to a person.
    spec.failover.application.gracePeriodSeconds: After this long with no healthy replacement there is a warning, and the old copy stays. Empty means 600.
    spec.failover.application.statePreservation: Values of the old copy's status, which a sole replacement gets as labels under Directly.
    spec.placement.replicaScheduling: How replicas are shared. Absent means Duplicated.
    spec.placement.replicaScheduling.replicaSchedulingType: Duplicated gives each member all replicas; Divided shares them out.
    spec.placement.replicaScheduling.replicaDivisionPreference: Weighted, which is also what empty means, or Aggregated into as few members as have the room.
    spec.placement.replicaScheduling.weightPreference.dynamicWeight: AvailableReplicas weighs each member by its room, and staticWeightList is not consulted.
    spec.placement.clusterAffinities:
      description: Groups of members, in order of preference. The first that can take the object does.
      maxItems: 100
    spec.placement.spreadConstraints:
      description: Bounds on the members, regions, zones, providers or label values that the object spans. All must hold.
      maxItems: 16
    spec.placement.spreadConstraints.[].spreadByField: What to count. With no spreadByLabel either, cluster.
    spec.placement.spreadConstraints.[].spreadByLabel: Counts the values of this label of the Clusters.
    spec.placement.spreadConstraints.[].minGroups: The least. Empty means 1.
    spec.placement.spreadConstraints.[].maxGroups: The most. Empty means no limit.
    spec.placement.workloadAffinity: Keeps the objects of a namespace that share a label's value together, or apart.
    spec.schedulePriority: A PriorityClass on the hub. Higher values are placed first, and displace nothing.
    spec.schedulerName: With another name than default-scheduler, that scheduler sets the bindings' spec.clusters. It cannot be changed.
    spec.placement.replicaScheduling.weightPreference.staticWeightList: A member has the largest weight that matches it. With no match at all, each weighs 1.
