package works

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	workv1alpha1 "github.com/karmada-io/api/work/v1alpha1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/claim"
	"github.com/navarch-io/navarch/pkg/internal/depend"
	"github.com/navarch-io/navarch/pkg/internal/hub"
	"github.com/navarch-io/navarch/pkg/internal/interpret"
	"github.com/navarch-io/navarch/pkg/internal/loop"
	"github.com/navarch-io/navarch/pkg/internal/names"
	"github.com/navarch-io/navarch/pkg/internal/override"
	"github.com/navarch-io/navarch/pkg/internal/render"
	"github.com/navarch-io/navarch/pkg/internal/rollout"
	"github.com/navarch-io/navarch/pkg/internal/rulebook"
	"github.com/navarch-io/navarch/pkg/internal/schedule"
)

// waiting is a reason that a watch will end, so it needs neither a retry nor a warning.
type waiting string

func (w waiting) Error() string { return string(w) }

const errCatchingUp = waiting("the binding is catching up with its template")

// passing reports whether an error is too short-lived to be worth reporting.
func passing(err error) bool {
	return errors.Is(err, errCatchingUp) || rulebook.IsTransient(err)
}

// batch is the writing of one binding's Works.
type batch struct {
	*Controller
	binding *hub.Binding
	ref     names.Ref

	template *unstructured.Unstructured
	revision render.Revision
	rule     interpret.Rule
	// bound is the hash of the template that the binding stands for.
	bound string
	// dependencies are those of the template that exist.
	dependencies []names.Ref
	// unavailable is why there is no content to render.
	unavailable error
	// held is set when the binding's policy no longer has the template, so that its content must stay as it is.
	held bool
	// refused is set when unavailable must be reported even of a Work that is up to date.
	refused bool

	// staged is nil unless the object has a rollout policy.
	staged *staging

	prerequisites prerequisites
}

// load reads the template. Only the version that the binding was made from may be rendered.
func (b *batch) load(ctx context.Context) {
	var ours bool
	b.bound, ours = b.binding.Annotations[v1alpha1.TemplateHashAnnotation]
	kind, template, err := b.Templates.Get(ctx, b.ref)
	uid := b.binding.Spec.Resource.UID
	switch {
	case rulebook.IsTransient(err):
		b.unavailable = errCatchingUp
		return
	case err != nil:
		b.unavailable = waiting("its template cannot be read: " + err.Error())
		return
	case template == nil || uid != "" && template.UID != uid:
		b.unavailable = waiting("its template does not exist")
		return
	}
	b.rule, b.unavailable = b.Hub.Rules.For(ctx, kind.GroupVersionKind())
	if b.template = template.UnpackFor(b.rule); b.unavailable == nil {
		b.revision, b.unavailable = b.revise(ctx)
	}
	mark := claim.MarkOn(b.binding)
	b.held = ours && (!mark.Held() || mark != claim.MarkOn(template))
	switch {
	case b.unavailable == nil && !ours && depend.Attached(b.binding):
		// No claim has checked a template that is only a dependency.
		if err := claim.Check(template.Annotations); err != nil {
			b.unavailable, b.refused = waiting(err.Error()), true
		}
	case b.unavailable != nil || !ours || b.bound == b.revision.TemplateHash:
	case claim.Check(template.Annotations) != nil:
		b.unavailable, b.refused = waiting(claim.Check(template.Annotations).Error()), true
	case b.held:
		b.unavailable = waiting("its template has changed since a policy last claimed it: give it a policy")
	default:
		b.unavailable = errCatchingUp
	}
	if b.unavailable == nil && mark.Held() {
		b.unavailable = b.awaitOverrides(ctx, mark.Policy)
	}
}

func (b *batch) revise(ctx context.Context) (render.Revision, error) {
	policies, err := hub.OverridesFor(ctx, b.Hub.Cache, b.ref.Namespace, client.UnsafeDisableDeepCopy)
	if err != nil {
		return render.Revision{}, err
	}
	revision, err := render.NewRevision(b.template)
	return revision.With(b.template, policies), err
}

// awaitOverrides keeps members from getting the template without an override that its policy depends on.
func (b *batch) awaitOverrides(ctx context.Context, key client.ObjectKey) error {
	policy, err := hub.GetPolicy(ctx, b.Hub.Cache, key)
	if policy == nil {
		return err
	}
	why, err := hub.AwaitedOverrides(ctx, b.Hub.Cache, policy)
	if why != "" {
		b.refused = true
		return waiting(why)
	}
	return err
}

// put writes one member's Work. work is nil if the binding has none there.
func (b *batch) put(ctx context.Context, share schedule.Share, work *workv1alpha1.Work) (written bool, err error) {
	source, err := b.givenSource(ctx, share.Name)
	number, heldBack := b.given(share.Name)
	if errors.Is(err, errLost) && work != nil && work.DeletionTimestamp.IsZero() {
		written, rescaleErr := b.rescale(ctx, work, share)
		return written, cmp.Or(rescaleErr, err)
	} else if err != nil {
		return false, err
	}
	if work != nil && work.DeletionTimestamp.IsZero() && (b.unavailable != nil || b.held) {
		// What a workload that has lost its policy needs can still come and go.
		settled := b.settled(work, source, share) && (b.unavailable != nil || !b.binding.Spec.PropagateDeps && number == 0 && rollout.NumberOf(work) == 0)
		// A CronJob that a move has suspended must be resumed.
		settled = settled && (b.unavailable != nil || b.ref.GroupKind() != interpret.CronJob || !render.RunsStopped(work))
		if settled || b.unavailable != nil {
			// Suspension and preservation need no content, and must not wait for it.
			if written, err = b.control(ctx, b.binding, work, share.Name); err != nil || settled && !b.refused {
				return written, err
			}
		}
	}
	if b.unavailable != nil {
		return written, b.unavailable
	}
	if work == nil {
		if work, err = b.find(ctx, share.Name); err != nil {
			return false, err
		}
		b.unseen.expect(client.ObjectKeyFromObject(b.binding), client.ObjectKeyFromObject(work))
	}
	if !work.DeletionTimestamp.IsZero() {
		if err := b.supersede(ctx, work); err != nil {
			return false, err
		}
		return false, waiting("the previous copy is still being removed from the member")
	}
	made, err := source.Copy(share)
	if err == nil {
		err = b.awaitRetention(ctx, work, made)
	}
	if err == nil {
		written, err = hub.PutWork(ctx, b.Hub.Client, work, func(want *workv1alpha1.Work) error {
			// A Namespace's Work passes from auto-propagation to the binding.
			want.OwnerReferences = nil
			if err := render.Wrap(want, source, made); err != nil {
				return err
			}
			rollout.Mark(want, number, heldBack)
			render.MarkUrgent(want, work, b.Hub.Bindings.FailingOver(ctx, b.binding))
			if err := b.noteNeeds(ctx, want, work, share.Name, made); err != nil {
				return err
			}
			return b.behindPrerequisites(ctx, work, want)
		})
	}
	if _, bound := names.BindingOf(work); bound && err != nil && !loop.IsConflict(err) {
		var controlErr error
		if errors.As(err, new(heldUp)) {
			written, controlErr = b.rescale(ctx, work, share)
		} else {
			written, controlErr = b.control(ctx, b.binding, work, share.Name)
		}
		if controlErr != nil {
			return false, controlErr
		}
	}
	hub.AnnounceOverrides(b.Events, source, written && err == nil, err, b.template, hub.BindingObject(b.binding))
	return written, err
}

// settled reports whether a Work has all that is known to be wanted of it.
func (b *batch) settled(work *workv1alpha1.Work, source render.Source, share schedule.Share) bool {
	rules, err := source.Overrides(share.Name)
	unknown := b.revision.Hash == ""
	return render.Carries(work, b.bound, share) && (unknown || rollout.HeldBack(work) || err == nil && render.CarriesOverrides(work, rules))
}

func (b *batch) find(ctx context.Context, cluster string) (*workv1alpha1.Work, error) {
	candidates := names.Work(b.ref)
	// The template that lost the usual binding name leaves the usual Work name to the winner, in every member.
	if own := names.Binding(b.ref); len(own) > 1 && b.binding.Name == own[1] {
		candidates = candidates[len(candidates)-1:]
	}
	work, err := hub.FindWork(ctx, b.Hub.Client, b.ref, cluster, candidates)
	if err != nil || work.ResourceVersion == "" {
		return work, err
	}
	other, bound := names.BindingOf(work)
	if !work.DeletionTimestamp.IsZero() || bound && other != client.ObjectKeyFromObject(b.binding) || !bound && work.Annotations[v1alpha1.RevisionAnnotation] == "" {
		// Not waiting: its changes do not queue this binding.
		return nil, fmt.Errorf("the Work %s/%s has this object already", work.Namespace, work.Name)
	}
	return work, nil
}

func (b *batch) redact(err error) string {
	// An override's error quotes no value, and a short one would garble it.
	if b.template == nil || overrideFailed(err) {
		return err.Error()
	}
	return interpret.Redact(err.Error(), b.template)
}

func overrideFailed(err error) bool {
	_, failed := errors.AsType[*override.Error](err)
	return failed
}
