package v1alpha1

// Keys that the scheduler sets on a binding.
const (
	// AffinityGroupAnnotation names the group of clusterAffinities that its members are from.
	AffinityGroupAnnotation = "navarch.io/affinity-group"
	// RebalancerAnnotation is the UID of the last WorkloadRebalancer that raised its spec.rescheduleTriggeredAt.
	RebalancerAnnotation = "navarch.io/rebalancer"
)

// EvictionProducer is the producer of the graceful eviction tasks that the scheduler adds when it moves a workload.
const EvictionProducer = "navarch-scheduler"
