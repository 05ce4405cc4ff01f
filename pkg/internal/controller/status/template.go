package status

import (
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"time"

	workv1alpha2 "github.com/karmada-io/api/work/v1alpha2"
	batchv1 "k8s.io/api/batch/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/aggregate"
	"github.com/navarch-io/navarch/pkg/internal/hub"
	"github.com/navarch-io/navarch/pkg/internal/interpret"
	"github.com/navarch-io/navarch/pkg/internal/mirror"
	"github.com/navarch-io/navarch/pkg/internal/names"
	"github.com/navarch-io/navarch/pkg/internal/render"
	"github.com/navarch-io/navarch/pkg/internal/rulebook"
)

// subject is a template whose status is ours to write.
type subject struct {
	*unstructured.Unstructured
	kind *mirror.Kind
	rule interpret.Rule
}

// settled is what a template's status was last made from, and the template's version afterwards.
type settled struct {
	inputs  [sha256.Size]byte
	version string
}

func (c *Controller) writeTemplate(ctx context.Context, binding *hub.Binding, staged *v1alpha1.StagedRolloutStatus, reports []aggregate.Report) error {
	// One that cannot be read is queued once it can.
	template, _ := c.template(ctx, binding.Spec.Resource)
	if template == nil {
		return nil
	}
	revision, err := render.NewRevision(template.Unstructured)
	if err != nil {
		return err
	}
	totals := aggregate.NewTotals(template, revision.TemplateHash, binding, reports, time.Now())
	totals.Stage(template, staged)
	if template.rule.Hash() == "" {
		return c.storeWarily(ctx, template, totals)
	}
	// Our own write must not bring on another: a script may add to the status that it finds, and a schema may drop what we write.
	key := client.ObjectKeyFromObject(binding)
	inputs := sha256.Sum256(fmt.Append(nil, template.rule.Hash(), totals.Reports, totals.Bound, totals.PerMember, totals.Stopped))
	if last, _ := c.settled.Get(key); last == (settled{inputs, template.GetResourceVersion()}) {
		return nil
	}
	if err = c.storeWarily(ctx, template, totals); err == nil {
		c.settled.Set(key, settled{inputs, template.GetResourceVersion()})
	}
	return err
}

// clearTemplate takes the counts off a template that has outlived its binding.
func (c *Controller) clearTemplate(ctx context.Context, resource workv1alpha2.ObjectReference) error {
	bindings, err := c.Hub.Bindings.OfTemplate(ctx, names.TemplateOf(resource))
	if err != nil || len(bindings) > 0 {
		return err
	}
	template, err := c.template(ctx, resource)
	if rulebook.IsTransient(err) {
		// With no binding left, nothing else would bring us back to it.
		return requeue(time.Second)
	}
	if template == nil {
		return nil
	}
	return c.store(ctx, template, aggregate.Totals{Now: time.Now()})
}

// template returns nil unless the status is ours to write.
func (c *Controller) template(ctx context.Context, resource workv1alpha2.ObjectReference) (*subject, error) {
	if c.Hub.RunsWorkloads() {
		return nil, nil
	}
	ref := names.TemplateOf(resource)
	kind, template, err := c.Templates.Get(ctx, ref)
	if template == nil || resource.UID != "" && template.UID != resource.UID {
		return nil, err
	}
	rule, err := c.Hub.Rules.For(ctx, kind.GroupVersionKind())
	if err != nil || !aggregate.Writes(ref.GroupKind(), rule) {
		return nil, err
	}
	return &subject{Unstructured: template.UnpackFor(rule), kind: kind, rule: rule}, nil
}

// store leaves template with the version that the hub then has.
func (c *Controller) store(ctx context.Context, template *subject, totals aggregate.Totals) error {
	totals.Rule = template.rule
	status, err := aggregate.Template(template.Unstructured, totals)
	switch {
	case rulebook.IsTransient(err):
		return requeue(time.Second)
	case err != nil:
		return c.announce(template.Unstructured, err)
	case status == nil:
		return nil
	}
	update := func() error {
		object := &unstructured.Unstructured{Object: maps.Clone(template.Object)}
		object.Object["status"] = status
		answer, err := template.kind.UpdateStatus(ctx, object)
		if err == nil {
			template.SetResourceVersion(answer.ResourceVersion)
		}
		return err
	}
	switch err = update(); {
	case !apierrors.IsInvalid(err):
	case template.kind.GroupVersionKind().GroupKind() == interpret.Job && dropSuccessCriteria(status):
		err = update()
	case template.rule.Definition().CRD && totals.Stopped != "":
		// The schema has no room for the condition that says so.
		totals.Stopped = ""
		return c.store(ctx, template, totals)
	case template.rule.Definition().CRD && !totals.KeepStale && !slices.ContainsFunc(totals.Reports, func(r aggregate.Report) bool { return r.Status != nil }):
		totals.KeepStale = true
		return c.store(ctx, template, totals)
	}
	return c.announce(template.Unstructured, client.IgnoreNotFound(err))
}

// dropSuccessCriteria is for a Job on Kubernetes 1.30, which refuses the condition that later releases demand.
func dropSuccessCriteria(status map[string]any) (dropped bool) {
	conditions, _ := status["conditions"].([]any)
	rest := slices.DeleteFunc(slices.Clone(conditions), func(condition any) bool {
		fields, _ := condition.(map[string]any)
		return fields["type"] == string(batchv1.JobSuccessCriteriaMet)
	})
	if len(rest) == len(conditions) {
		return false
	}
	status["conditions"] = rest
	return true
}
