package v1alpha1

const (
	// FailbackAfterAnnotation (on a policy, and from there on its bindings) is how long a member must be healthy before replicas return to it.
	FailbackAfterAnnotation = "navarch.io/failback-after"
	// FailoverAnnotation (on a binding) holds the clocks of application failover, and the shares that a shift of replicas will leave.
	FailoverAnnotation = "navarch.io/failover"
	// PurgeAnnotation (on a Work) is "true" if a replacement waits for it to go. Its object then waits for no other, and it lasts until that and its Pods have gone.
	PurgeAnnotation = "navarch.io/purge"
	// PolicyTaintsAnnotation (on a Cluster) lists the taints that ClusterTaintPolicies added, and so may remove.
	PolicyTaintsAnnotation = "navarch.io/policy-taints"
	// TaintHistoryAnnotation (on a Cluster) says when it last lost a taint. It is kept once a policy asks for failback.
	TaintHistoryAnnotation = "navarch.io/taint-history"

	// DrainTaint is the key of the NoExecute taint that `navarch drain` adds. It evicts even while most members look down.
	DrainTaint = "navarch.io/drain"
	// DrainForce (as that taint's value) overrides tolerations and removes what cannot move.
	DrainForce = "force"
	// DrainUnjoin (as that taint's value) overrides tolerations and the eviction rate, and moves only what another member takes over.
	DrainUnjoin = "unjoin"

	// ConditionFailoverStopped is True on a Cluster whose NoExecute taints evict nothing because most members look down, and otherwise absent.
	ConditionFailoverStopped = "FailoverStopped"
)
