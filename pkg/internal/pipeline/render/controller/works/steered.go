package works

import (
	"context"
	"errors"
	"slices"
	"strings"

	workv1alpha1 "github.com/karmada-io/api/work/v1alpha1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/hub"
	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/hub/templates"
	"github.com/navarch-io/navarch/pkg/internal/interpreter"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/claim/dependency"
)

// steering is an Argo Rollout that sets fields of the template's copies.
type steering struct {
	members []dependency.Share
	paths   []interpreter.FieldPath
}

// setSteered lists on want the fields that Argo Rollouts set in its member.
func (l *lookups) setSteered(member string, want *workv1alpha1.Work) (err error) {
	if l.steerings == nil {
		if l.steerings, err = l.findSteerings(); err != nil {
			return err
		}
	}
	var paths []string
	for _, s := range l.steerings {
		if slices.ContainsFunc(s.members, func(share dependency.Share) bool { return share.Name == member }) {
			for _, path := range s.paths {
				paths = append(paths, path.String())
			}
		}
	}
	slices.Sort(paths)
	names.Annotate(want, v1alpha1.SteeredFieldsAnnotation, strings.Join(slices.Compact(paths), ","))
	return nil
}

func (l *lookups) findSteerings() ([]steering, error) {
	ref, found := l.in.Ref(), []steering{}
	if !interpreter.Steerable(ref.GroupKind()) {
		return found, nil
	}
	if rule, err := l.c.Hub.Rules.For(l.ctx, interpreter.ArgoRollout); err != nil || !rule.Definition().CRD {
		return found, err
	}
	neighbours, err := l.Neighbours()
	if err != nil {
		return nil, err
	}
	for _, binding := range neighbours {
		other := names.TemplateOf(binding.Spec.Resource)
		if other.GroupKind() != interpreter.ArgoRollout.GroupKind() {
			continue
		}
		rollout, err := l.get(other)
		if err != nil {
			return nil, err
		}
		if rollout != nil {
			found = append(found, steering{dependency.Members(&binding.Spec), interpreter.Steered(rollout, ref.GroupKind(), ref.Name)})
		}
	}
	return found, nil
}

// get returns a template, or nil if there is none.
func (l *lookups) get(ref names.Ref) (*unstructured.Unstructured, error) {
	_, template, err := l.c.Templates.Get(l.ctx, ref)
	if errors.Is(err, templates.ErrNotServed) || err == nil && template == nil {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	return template.UnpackFor(interpreter.BuiltIn(ref.GroupKind())), nil
}

// steerableBeside returns the bindings whose Works may have to change because an Argo Rollout or its binding has.
func (c *Controller) steerableBeside(ctx context.Context, changed names.Ref) []client.ObjectKey {
	if changed.GroupKind() != interpreter.ArgoRollout.GroupKind() {
		return nil
	}
	bindings, _ := hub.ListBindings(ctx, c.Hub.Cache, client.InNamespace(changed.Namespace), client.UnsafeDisableDeepCopy)
	return keysOf(slices.DeleteFunc(bindings, func(b *hub.Binding) bool {
		return !interpreter.Steerable(names.TemplateOf(b.Spec.Resource).GroupKind())
	}))
}
