package promote

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/uuid"

	"github.com/navarch-io/navarch/pkg/internal/command/adopt/takeover"
	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/interpreter/registry"
	"github.com/navarch-io/navarch/pkg/internal/kube/printer"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/simulate"
)

// simulate plans the promotion as `navarch plan` would. Policies that the hub has already can claim an object, or alter it.
func (p *promotion) simulate(ctx context.Context) error {
	what := simulate.Supposition{Namespace: p.ref.Namespace}
	for _, object := range p.objects {
		supposed := object.DeepCopy()
		supposed.SetUID(uuid.NewUUID())
		what.Objects = append(what.Objects, supposed)
	}
	plan, err := simulate.Suppose(ctx, p.hub, what)
	if err != nil {
		return err
	}

	if len(plan.Unread) > 0 {
		return fmt.Errorf("nothing was changed, because the command cannot check whether the hub would alter the workload: you may not list %s; use an administrator's credentials",
			strings.Join(plan.Unread, ", nor "))
	}

	isNew := func(ref names.Ref) bool {
		return slices.ContainsFunc(p.objects, func(object *unstructured.Unstructured) bool { return names.RefOf(object) == ref })
	}
	rules, placed := registry.New(p.hub), !isNew(p.ref)
	var problems []error
	for _, change := range plan.Changes {
		live := p.live[change.Ref]
		switch {
		case live == nil || change.After == nil:
		case change.Member != p.from && isNew(change.Ref):
			problems = append(problems, fmt.Errorf("  another policy would send %s to %s", change.Ref, change.Member))
		case change.Member == p.from && change.After.Manifest != nil:
			placed = placed || change.Ref == p.ref
			rule, err := rules.For(ctx, live.GroupVersionKind())
			if err != nil {
				return err
			}
			fields, err := takeover.Change(ctx, p.member, rule, change.After.Manifest, live)
			if err != nil {
				return p.member.Explain(err)
			}
			cause := "the hub already has an object of this name, which"
			if isNew(change.Ref) {
				cause = "an override or a TolerationPolicy"
			}
			if fields != "" {
				problems = append(problems, fmt.Errorf("  %s: %s would change %s", change.Ref, cause, printer.Plain(fields)))
			}
		}
	}
	if !placed {
		problems = append(problems, fmt.Errorf("  %s would not be placed in %s", p.ref, p.from))
		for _, warning := range plan.Warnings {
			if warning.Ref == p.ref {
				problems = append(problems, fmt.Errorf("  %s", printer.Plain(warning.Message)))
			}
		}
	}
	if len(problems) > 0 {
		return fmt.Errorf("nothing was changed, because promoting %s would alter it:\n%w\nmake the hub and the member agree, or change those policies so that they do not match it", p.ref, errors.Join(problems...))
	}
	return nil
}
