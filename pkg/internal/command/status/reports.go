package status

import (
	"context"
	"slices"

	"github.com/navarch-io/navarch/pkg/internal/command"
	"github.com/navarch-io/navarch/pkg/internal/hub"
	"github.com/navarch-io/navarch/pkg/internal/names"
	"github.com/navarch-io/navarch/pkg/internal/server"
)

// What the command finds, for other commands to show.
type (
	// Fleet is what `navarch status` reports.
	Fleet = fleetReport
	// Member is one line of it.
	Member = memberRow
	// Problem is one thing in it that is unhealthy.
	Problem = problem
	// Object is what `navarch status KIND/NAME` reports.
	Object = objectReport
	// Copy is how an object fares in one member.
	Copy = memberNode
)

// ReadFleet looks at one namespace, or at all if it is empty.
func ReadFleet(ctx context.Context, api *server.Server, namespace string) (*Fleet, error) {
	found, err := readFleet(ctx, api, namespace, namespace != "")
	if err != nil {
		return nil, err
	}
	return found.(*Fleet), nil
}

// ReadObject looks at one object.
func ReadObject(ctx context.Context, api *server.Server, target command.Target) (*Object, error) {
	found, err := readObject(ctx, api, target)
	if err != nil {
		return nil, err
	}
	return found.(*Object), nil
}

// OfBinding is as much of an object's report as its binding alone gives.
func OfBinding(binding *hub.Binding) *Object {
	node := describeBinding(binding)
	return &Object{Object: names.TemplateOf(binding.Spec.Resource).String(), Summary: total(binding, node.Members), Binding: node}
}

// Copies are the object's, whether or not it has a binding.
func (r *objectReport) Copies() []Copy {
	if r.Binding == nil {
		return r.Members
	}
	return slices.Concat(r.Binding.Members, r.Members)
}

// Sound reports whether a copy is applied and healthy.
func Sound(c Copy) bool { return c.sound() }
