package v1alpha1

// RetentionAnnotation (on a member's object) identifies the Retain script of its kind.
const RetentionAnnotation = "navarch.io/retention"

// MemberRule is what a member's controllers need of one kind's rule.
type MemberRule struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	// ReplicasPath is that of the scale subresource, unless it is .spec.replicas.
	ReplicasPath string         `json:"replicasPath,omitempty"`
	Scripts      []MemberScript `json:"scripts,omitempty"`
}

// MemberScript has either Lua or Unusable.
type MemberScript struct {
	// Function is Retain, ReflectStatus, InterpretHealth, InterpretPhase or GetDependencies.
	Function string `json:"function"`
	// Customization names the ResourceInterpreterCustomization that it comes from.
	Customization string `json:"customization"`
	Lua           string `json:"lua,omitempty"`
	// Unusable says why the script could not be sent.
	Unusable string `json:"unusable,omitempty"`
}
