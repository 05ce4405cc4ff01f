package status

import (
	"context"
	"errors"
	"slices"
	"time"

	workv1alpha2 "github.com/karmada-io/api/work/v1alpha2"
	batchv1 "k8s.io/api/batch/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/navarch-io/navarch/pkg/internal/aggregate"
	"github.com/navarch-io/navarch/pkg/internal/hub"
	"github.com/navarch-io/navarch/pkg/internal/loop"
	"github.com/navarch-io/navarch/pkg/internal/mirror"
	"github.com/navarch-io/navarch/pkg/internal/names"
	"github.com/navarch-io/navarch/pkg/internal/render"
)

func (c *Controller) writeTemplate(ctx context.Context, binding *hub.Binding, reports []aggregate.Report) error {
	// One that cannot be read is queued once it can.
	kind, template, _ := c.template(ctx, binding.Spec.Resource)
	if template == nil {
		return nil
	}
	revision, err := render.NewRevision(template)
	if err != nil {
		return err
	}
	return c.store(ctx, kind, template, aggregate.NewTotals(template, revision.TemplateHash, binding, reports, time.Now()))
}

// clearTemplate takes the counts off a template that has outlived its binding.
func (c *Controller) clearTemplate(ctx context.Context, resource workv1alpha2.ObjectReference) error {
	bindings, err := c.Hub.BindingsOf(ctx, names.TemplateOf(resource))
	if err != nil || len(bindings) > 0 {
		return err
	}
	kind, template, err := c.template(ctx, resource)
	if errors.Is(err, mirror.ErrNotFilled) {
		// With no binding left, nothing else would bring us back to it.
		return loop.After(time.Second)
	}
	if template == nil {
		return nil
	}
	return c.store(ctx, kind, template, aggregate.Totals{Now: time.Now()})
}

// template returns a template whose status is ours to write.
func (c *Controller) template(ctx context.Context, resource workv1alpha2.ObjectReference) (*mirror.Kind, *unstructured.Unstructured, error) {
	ref := names.TemplateOf(resource)
	if c.Hub.RunsWorkloads() || !aggregate.HasRule(ref.GroupKind()) {
		return nil, nil, nil
	}
	kind, template, err := c.Templates.Get(ctx, ref)
	if template == nil || resource.UID != "" && template.UID != resource.UID {
		return nil, nil, err
	}
	return kind, template.Unpack(), nil
}

func (c *Controller) store(ctx context.Context, kind *mirror.Kind, template *unstructured.Unstructured, totals aggregate.Totals) error {
	status, err := aggregate.Template(template, totals)
	if err != nil {
		return c.announce(template, err)
	}
	if status == nil {
		return nil
	}
	template.Object["status"] = status
	update := func() error {
		answer, err := kind.Client(template.GetNamespace()).UpdateStatus(ctx, template, metav1.UpdateOptions{FieldManager: names.FieldManager})
		if err == nil {
			_, err = kind.Wrote(answer)
		}
		return err
	}
	err = update()
	if apierrors.IsInvalid(err) && dropSuccessCriteria(status) {
		err = update()
	}
	return c.announce(template, client.IgnoreNotFound(err))
}

// dropSuccessCriteria is for a Job on Kubernetes 1.30, which refuses the condition that later releases demand.
func dropSuccessCriteria(status map[string]any) (dropped bool) {
	conditions, _ := status["conditions"].([]any)
	rest := slices.DeleteFunc(slices.Clone(conditions), func(condition any) bool {
		return condition.(map[string]any)["type"] == string(batchv1.JobSuccessCriteriaMet)
	})
	if len(rest) == len(conditions) {
		return false
	}
	status["conditions"] = rest
	return true
}
