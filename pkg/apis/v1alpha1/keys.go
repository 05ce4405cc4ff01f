package v1alpha1

// Keys that users set.
const (
	// StatusAnnotation, on a template or a policy, says how a Duplicated workload's counts are shown.
	StatusAnnotation = "navarch.io/status"
	// StatusSum adds up the members' counts.
	StatusSum = "Sum"
	// StatusPerMember shows the counts of the least advanced member.
	StatusPerMember = "PerMember"

	// OnDriftAnnotation, on a template or a policy, says what follows an edit made in a member.
	OnDriftAnnotation = "navarch.io/on-drift"
	// OnDriftRevert undoes the edit.
	OnDriftRevert = "Revert"

	// AutoPropagateLabel, set to "true", sends a Namespace of a hub that runs workloads to every member.
	AutoPropagateLabel = "navarch.io/auto-propagate"

	// NodeLifecycleKey, as a label or annotation of a Node with the value NodeLifecycleIgnore, exempts it from every policy.
	NodeLifecycleKey = "navarch.io/node-lifecycle"
	// NodeLifecycleIgnore is that value.
	NodeLifecycleIgnore = "Ignore"
	// ReleaseBreakerAnnotation, on a Cluster, is a time in RFC 3339. For a day, the breaker lets through the Nodes that were unready by then.
	ReleaseBreakerAnnotation = "navarch.io/release-node-breaker"
)

// Keys that Navarch sets.
const (
	// HubAnnotation, on a member's object, is the ID of the hub that delivered it.
	HubAnnotation = "navarch.io/hub"
	// ReleasedByAnnotation, on a Namespace or CRD that a hub left behind in a member, lets that hub adopt it again.
	ReleasedByAnnotation = "navarch.io/released-by"
	// TakeOverAnnotation, on a Cluster and on what is delivered to it, is the time of `join --take-over`.
	// Of two hubs that want one object, the one with the later time has it.
	TakeOverAnnotation = "navarch.io/take-over"
	// ManifestHashAnnotation, on a member's object, identifies the manifest last applied to it.
	ManifestHashAnnotation = "navarch.io/manifest-hash"
	// RevisionAnnotation, on a Work and its manifest, identifies the content without the replica count.
	RevisionAnnotation = "navarch.io/revision"
	// TemplateHashAnnotation, on a binding and its Works, identifies the template that they were made from.
	TemplateHashAnnotation = "navarch.io/template-hash"
	// ReplicasAnnotation, on a Work, is its member's share of the replicas.
	ReplicasAnnotation = "navarch.io/replicas"
	// RescheduledAnnotation, on a binding, is the last spec.rescheduleTriggeredAt that was acted on.
	RescheduledAnnotation = "navarch.io/rescheduled"
	// LazyHoldAnnotation, on a template that waits under a Lazy policy, is the hash that a user's edit will change.
	LazyHoldAnnotation = "navarch.io/lazy-hold"
	// BlockedAnnotation, on a template, says as JSON why its policy cannot be applied to it. The manager removes it when the cause is gone.
	BlockedAnnotation = "navarch.io/blocked"
	// CreatedVersionAnnotation, on a Lazy policy, is its resourceVersion before Navarch first wrote to it.
	CreatedVersionAnnotation = "navarch.io/created-version"
	// PullSecretsAnnotation, on a member's ServiceAccount, lists the imagePullSecrets that came from the hub.
	PullSecretsAnnotation = "navarch.io/pull-secrets"

	// TolerationsAnnotation, on a delivered workload, lists the tolerations that policies added, by Pod template.
	TolerationsAnnotation = "navarch.io/tolerations"
	// UnmanagedTolerationsAnnotation is the same on a member's own workload.
	UnmanagedTolerationsAnnotation = "navarch.io/unmanaged-tolerations"
	// MachineScopeAnnotation, on a Node, is the account in which its machine was found.
	MachineScopeAnnotation = "navarch.io/machine-scope"
	// TaintsAnnotation, on a Node, lists the keys of the taints that Navarch added.
	TaintsAnnotation = "navarch.io/taints"

	// UnjoinAnnotation, on a Cluster, is set by `navarch unjoin` to UnjoinRemove or UnjoinKeep.
	UnjoinAnnotation = "navarch.io/unjoin"
	// UnjoinRemove takes the delivered objects out of the member.
	UnjoinRemove = "Remove"
	// UnjoinKeep leaves them running, without Navarch's marks.
	UnjoinKeep = "Keep"
	// AgentRevokedAnnotation, on a leaving Cluster, says that `navarch unjoin` has stopped waiting. Its agent has no rights until it is run again.
	AgentRevokedAnnotation = "navarch.io/agent-revoked"
	// AgentResumedAnnotation is when it was last run again, in RFC 3339.
	AgentResumedAnnotation = "navarch.io/agent-resumed"
	// JoinedByAnnotation, on what join made in a member, lists the IDs of the hubs that use it.
	JoinedByAnnotation = "navarch.io/joined-by"
	// ServiceAccountAnnotation, on a member's credential Secret, names the account whose token the manager renews.
	ServiceAccountAnnotation = "navarch.io/service-account"
)
