package v1alpha1

// Keys that say which fields of a copy its member decides.
const (
	// MemberFieldsAnnotation, on a template, a policy or a Work, lists the paths of fields that are left to the member.
	MemberFieldsAnnotation = "navarch.io/member-fields"
	// SteeredFieldsAnnotation, on a Work, lists in the same way the fields that another delivered object's controller sets.
	SteeredFieldsAnnotation = "navarch.io/steered-fields"
	// DefaultsAnnotation, on a Work, identifies the fields of its manifest that the hub only defaulted.
	DefaultsAnnotation = "navarch.io/defaults"
	// RestoredDefaultsAnnotation, on a member's object, identifies the defaults that it was given after an edit of its template.
	RestoredDefaultsAnnotation = "navarch.io/restored-defaults"
	// MembersPartAnnotation, on a member's object, is a hash of what its Work left to the member at the last apply.
	MembersPartAnnotation = "navarch.io/members-part"
	// NodePortsAnnotation, on a Service's Work, has the node ports that the hub allocated, as JSON.
	NodePortsAnnotation = "navarch.io/node-ports"
)
