// Package pipeline has no code. Its folders are the stages that take a template on the hub to its members, and bring the status back.
//
//	claim    Which policy owns the template, and which objects it depends on.
//	place    Which members get it, and how many replicas each. The result is a ResourceBinding.
//	render   What each member's copy is. The result is one Work for each member.
//	deliver  Applies each Work in its member, and removes the objects of a deleted Work.
//	report   Reads the status in the member, and adds it up on the Work, the binding and the template.
//
// The folder simulate runs the first three stages without writing anything, for `navarch plan` and `navarch explain`.
//
// A stage imports only earlier stages. Within a stage, the packages under controller run on the hub, and those under permember
// run once for each member. The others, except report/view, are decisions, which have no client and no clock.
package pipeline
