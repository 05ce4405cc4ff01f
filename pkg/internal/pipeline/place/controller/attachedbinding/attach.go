package attachedbinding

import (
	"context"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/uuid"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/navarch-io/navarch/pkg/internal/hub"
	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/kube/loop"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/claim"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/claim/dependency"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/place/removal"
)

// attach carries out dependency.Plan for one dependency.
func (c *Controller) attach(ctx context.Context, ref names.Ref) (reconcile.Result, error) {
	stored, newName, err := hub.FindBinding(ctx, c.Hub.Client, ref)
	if err != nil || stored != nil && !stored.DeletionTimestamp.IsZero() {
		return reconcile.Result{}, err // The event for the binding's removal enqueues the dependency again.
	}
	in := dependency.Input{Ref: ref, Stored: stored, NewName: newName, HubRunsWorkloads: c.Hub.RunsWorkloads()}
	// A template that cannot be read is enqueued once it can be. Until then, workloads can still let go of it.
	if _, template, _ := c.Templates.Get(ctx, ref); template != nil {
		in.Template = template.Unpack()
	}
	if err := c.addWorkloads(ctx, &in); err != nil {
		return reconcile.Result{}, err
	}
	want, parents := dependency.Plan(in)
	if want == nil {
		return reconcile.Result{}, nil
	}
	if stored != nil {
		removal.Drop(stored, want, droppedByPolicy(in, want), c.Hub.Clock.Now())
	}
	written, err := c.store(ctx, stored, want)
	if apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause) {
		return reconcile.Result{}, nil
	}
	if !loop.IsConflict(err) {
		c.announce(ref, want, parents, written, err)
	}
	return reconcile.Result{}, err
}

// addWorkloads reads the Fleet, Copies and Workloads of an input.
func (c *Controller) addWorkloads(ctx context.Context, in *dependency.Input) error {
	declaring, works, err := c.dependentsOf(ctx, in.Ref)
	if err != nil {
		return err
	}
	in.Copies, in.Workloads = map[client.ObjectKey][]string{}, map[client.ObjectKey]*hub.Binding{}
	for _, binding := range declaring {
		in.Workloads[client.ObjectKeyFromObject(binding)] = binding
	}
	for _, work := range works {
		if key, bound := names.BindingOf(work); bound {
			member, _ := names.ClusterOf(work.Namespace)
			in.Copies[key] = append(in.Copies[key], member)
		}
	}
	for _, key := range in.Named() {
		if in.Workloads[key] != nil {
			continue
		}
		binding, err := hub.GetBinding(ctx, c.Hub.Cache, key)
		if err != nil {
			return err
		}
		if binding != nil {
			in.Workloads[key] = binding
		}
	}
	if in.Fleet, err = c.Hub.Clusters.List(ctx); err != nil {
		return err
	}
	return c.addUnknownCopies(ctx, in)
}

// addUnknownCopies keeps a dependency in each member where a workload that it serves is placed but has no Work.
// Such a Work may have been deleted by mistake. Its copy then runs on, and may need what the template no longer names.
func (c *Controller) addUnknownCopies(ctx context.Context, in *dependency.Input) error {
	if in.Stored == nil {
		return nil
	}
	for _, entry := range in.Stored.Spec.RequiredBy {
		key := dependency.KeyOf(entry)
		for _, share := range entry.Clusters {
			if slices.Contains(in.Copies[key], share.Name) || !in.Placed(key, share.Name) {
				continue
			}
			works, err := hub.WorksOf(ctx, c.Hub.Cache, key)
			if err != nil {
				return err
			}
			// The Work may have come back since Copies was read.
			if work := works[share.Name]; work == nil || !work.DeletionTimestamp.IsZero() || needs(work).Has(in.Ref) {
				in.Copies[key] = append(in.Copies[key], share.Name)
			}
		}
	}
	return nil
}

// droppedByPolicy lists, for the brake, the members that a dependency leaves because a policy has turned propagateDeps off.
func droppedByPolicy(in dependency.Input, want *hub.Binding) (members []string) {
	for _, entry := range in.Stored.Spec.RequiredBy {
		workload := in.Workloads[dependency.KeyOf(entry)]
		if workload == nil || !workload.DeletionTimestamp.IsZero() || workload.Spec.PropagateDeps {
			continue
		}
		for _, share := range entry.Clusters {
			if !names.IsTarget(&want.Spec, share.Name) {
				members = append(members, share.Name)
			}
		}
	}
	return members
}

// store writes with a version check, because the binding controller may be writing the same binding.
// It does not delete a binding that has become vacant. The works controller does, after the binding's Works.
func (c *Controller) store(ctx context.Context, stored, want *hub.Binding) (written bool, err error) {
	switch {
	case stored == nil && dependency.Vacant(want):
		return false, nil
	case stored == nil && want.Name == "":
		return false, errors.New(claim.NamesTaken(names.TemplateOf(want.Spec.Resource)))
	case stored == nil:
		names.Label(want, names.BindingIDLabel(want), string(uuid.NewUUID()))
	case !claim.Changed(stored, want):
		return false, nil
	}
	err = hub.StoreBinding(ctx, c.Hub.Client, stored, want)
	return err == nil, err
}

func (c *Controller) announce(ref names.Ref, binding *hub.Binding, parents []dependency.Parent, written bool, err error) {
	for _, parent := range parents {
		if err != nil {
			c.Events.Warning("SyncScheduleResultToDependenciesFailed", fmt.Sprintf("For %s: %v", ref, err), hub.BindingObject(parent.Binding))
		} else if written && parent.Binding.DeletionTimestamp.IsZero() {
			c.Events.Success("SyncScheduleResultToDependenciesSucceed", ref.String()+" follows it", hub.BindingObject(parent.Binding))
		}
	}
	if disagreement := dependency.Disagreement(binding, parents); err == nil && disagreement != "" {
		c.Events.Warning("DependencyPolicyConflict", disagreement, hub.BindingObject(binding))
	}
}
