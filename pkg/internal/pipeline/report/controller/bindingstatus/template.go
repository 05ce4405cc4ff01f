package bindingstatus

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
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/cluster/agent/bootstrap"
	"github.com/navarch-io/navarch/pkg/internal/hub"
	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/interpreter"
	"github.com/navarch-io/navarch/pkg/internal/interpreter/registry"
	"github.com/navarch-io/navarch/pkg/internal/kube/dynamiccache"
	"github.com/navarch-io/navarch/pkg/internal/kube/loop"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/render"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/report/aggregate"
)

// writableTemplate is a template whose status we write.
type writableTemplate struct {
	*unstructured.Unstructured
	kind *dynamiccache.Kind
	rule interpreter.Rule
}

// templateWrite is a hash of what a template's status was made from, and the template's resourceVersion after the write.
type templateWrite struct {
	inputs  [sha256.Size]byte
	version string
}

func (c *Controller) writeTemplate(ctx context.Context, binding *hub.Binding, staged *v1alpha1.StagedRolloutStatus, reports []aggregate.Report) error {
	// If the template cannot be read, its watch enqueues the binding once it can.
	template, _ := c.template(ctx, binding.Spec.Resource)
	if template == nil {
		return nil
	}
	revision, err := render.NewRevision(template.Unstructured)
	if err != nil {
		return err
	}
	totals := aggregate.NewTotals(template, revision.TemplateHash, binding, reports, c.Hub.Clock.Now())
	totals.AddRollout(template, staged)
	if template.rule.Hash() == "" {
		return c.storeWithoutInvalidReport(ctx, template, totals)
	}
	// Our own write must not cause another one. A script may add to the status that it finds, and a schema may drop what we write.
	key := client.ObjectKeyFromObject(binding)
	inputs := sha256.Sum256(fmt.Append(nil, template.rule.Hash(), totals.Reports, totals.BindingCurrent, totals.PerMember, totals.Stopped))
	if last, _ := c.scripted.Get(key); last == (templateWrite{inputs, template.GetResourceVersion()}) {
		return nil
	}
	if err = c.storeWithoutInvalidReport(ctx, template, totals); err == nil {
		c.scripted.Set(key, templateWrite{inputs, template.GetResourceVersion()})
	}
	return err
}

// clearTemplate resets the counts of a template whose last binding has been deleted.
func (c *Controller) clearTemplate(ctx context.Context, resource workv1alpha2.ObjectReference) (reconcile.Result, error) {
	bindings, err := c.Hub.Bindings.OfTemplate(ctx, names.TemplateOf(resource))
	if err != nil || len(bindings) > 0 {
		return reconcile.Result{}, err
	}
	template, err := c.template(ctx, resource)
	if template != nil {
		err = c.store(ctx, template, aggregate.Totals{Now: c.Hub.Clock.Now()})
	} else if !registry.IsTransient(err) {
		err = nil
	}
	return retryIfTransient(err)
}

// retryIfTransient requeues without back-off if a cache was not synced or a script runner was busy.
func retryIfTransient(err error) (reconcile.Result, error) {
	if registry.IsTransient(err) {
		return loop.RequeueAfter(time.Second), nil
	}
	return reconcile.Result{}, err
}

// template returns nil unless we write the template's status.
func (c *Controller) template(ctx context.Context, resource workv1alpha2.ObjectReference) (*writableTemplate, error) {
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
	return &writableTemplate{Unstructured: template.UnpackFor(rule), kind: kind, rule: rule}, nil
}

// storeWithoutInvalidReport is store. If the hub rejects the totals as invalid, it tries them again without each agent's report in turn.
func (c *Controller) storeWithoutInvalidReport(ctx context.Context, template *writableTemplate, totals aggregate.Totals) error {
	refusal := c.store(ctx, template, totals)
	if !apierrors.IsInvalid(refusal) {
		return refusal
	}
	for i, report := range totals.Reports {
		if cluster, _ := c.Hub.Clusters.Get(ctx, report.Cluster); !bootstrap.Pulls(cluster) || report.Status == nil {
			continue
		}
		without := totals
		without.Reports = slices.Clone(totals.Reports)
		without.Reports[i] = report.Disregarded()
		if err := c.store(ctx, template, without); !apierrors.IsInvalid(err) {
			if err == nil {
				c.Events.Warning("ReportDisregarded", fmt.Sprintf("The report from %s is malformed, and left out of the totals: %v", report.Cluster, refusal), template.Unstructured)
			}
			return err
		}
	}
	return refusal
}

// store writes the totals as the template's status, if that changes it, and updates the resourceVersion in template.
func (c *Controller) store(ctx context.Context, template *writableTemplate, totals aggregate.Totals) error {
	totals.Rule = template.rule
	status, err := aggregate.Template(template.Unstructured, totals)
	if err != nil && !registry.IsTransient(err) {
		return c.recordWrite(template.Unstructured, err)
	}
	if status == nil {
		return err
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
	case template.kind.GroupVersionKind().GroupKind() == interpreter.Job && dropSuccessCriteria(status):
		err = update()
	case template.rule.Definition().CRD && totals.Stopped != "":
		// The schema may not allow the Stalled condition.
		totals.Stopped = ""
		return c.store(ctx, template, totals)
	case template.rule.Definition().CRD && !totals.KeepStale && !slices.ContainsFunc(totals.Reports, func(r aggregate.Report) bool { return r.Status != nil }):
		// The schema may require fields that no member reports at present.
		totals.KeepStale = true
		return c.store(ctx, template, totals)
	}
	return c.recordWrite(template.Unstructured, client.IgnoreNotFound(err))
}

// dropSuccessCriteria removes a Job's SuccessCriteriaMet condition. Kubernetes 1.30 rejects that condition, and later releases require it.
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
