package v1alpha1

// Keys that Navarch sets for overrides, dependencies and autoscalers.
const (
	// OverridesHashAnnotation, on a Work, identifies the override rules that it was made with.
	OverridesHashAnnotation = "navarch.io/overrides-hash"
	// OverriddenReplicasAnnotation, on a Work, is the replica count that an override put in place of its share.
	OverriddenReplicasAnnotation = "navarch.io/overridden-replicas"
	// HashSaltAnnotation, on a claimed Secret, is mixed into the hash on its binding, which more people may read.
	HashSaltAnnotation = "navarch.io/hash-salt"
	// PreserveInAnnotation, on a dependency's binding, lists the members where its copy stays beside a preserved workload.
	PreserveInAnnotation = "navarch.io/preserve-in"
	// AutoscaledByAnnotation, on a template, names the HorizontalPodAutoscaler for which Navarch labelled it retain-replicas.
	AutoscaledByAnnotation = "navarch.io/autoscaled-by"
)
