package v1alpha1

// Keys that the scheduler sets on a binding.
const (
	// AffinityGroupAnnotation names the group of clusterAffinities that its members are from.
	AffinityGroupAnnotation = "navarch.io/affinity-group"
	// CeilingsAnnotation has the most that each member gets for a while, after it could not schedule more.
	CeilingsAnnotation = "navarch.io/ceilings"
	// RebalancerAnnotation is the UID of the last WorkloadRebalancer that raised its spec.rescheduleTriggeredAt.
	RebalancerAnnotation = "navarch.io/rebalancer"
)

// EvictionProducer is the producer of the graceful eviction tasks that the scheduler adds when it moves a workload.
const EvictionProducer = "navarch-scheduler"
