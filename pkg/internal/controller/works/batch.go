package works

import (
	"context"
	"errors"
	"fmt"

	workv1alpha1 "github.com/karmada-io/api/work/v1alpha1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/claim"
	"github.com/navarch-io/navarch/pkg/internal/hub"
	"github.com/navarch-io/navarch/pkg/internal/interpret"
	"github.com/navarch-io/navarch/pkg/internal/mirror"
	"github.com/navarch-io/navarch/pkg/internal/names"
	"github.com/navarch-io/navarch/pkg/internal/render"
	"github.com/navarch-io/navarch/pkg/internal/schedule"
)

// waiting is a reason that a watch will end, so it needs neither a retry nor a warning.
type waiting string

func (w waiting) Error() string { return string(w) }

// errCatchingUp passes too soon to be worth reporting.
const errCatchingUp = waiting("the binding is catching up with its template")

// batch is the writing of one binding's Works.
type batch struct {
	*Controller
	binding *hub.Binding
	ref     names.Ref

	template *unstructured.Unstructured
	revision render.Revision
	rule     interpret.Rule
	// unavailable is why there is no content to render.
	unavailable error
	// held is set when the binding's policy no longer has the template, so that its content must stay as it is.
	held bool
	// refused is set when the template asks for something that is not supported.
	refused bool
}

// load reads the template. Only the version that the binding was made from may be rendered.
func (b *batch) load(ctx context.Context) {
	_, template, err := b.Templates.Get(ctx, b.ref)
	uid := b.binding.Spec.Resource.UID
	switch {
	case errors.Is(err, mirror.ErrNotFilled):
		b.unavailable = errCatchingUp
		return
	case err != nil:
		b.unavailable = waiting("its template cannot be read: " + err.Error())
		return
	case template == nil || uid != "" && template.UID != uid:
		b.unavailable = waiting("its template does not exist")
		return
	}
	b.template = template.Unpack()
	if b.rule, b.unavailable = b.Hub.Rules.For(ctx, b.template.GroupVersionKind()); b.unavailable == nil {
		b.revision, b.unavailable = render.NewRevision(b.template)
	}
	hash, ours := b.binding.Annotations[v1alpha1.TemplateHashAnnotation]
	mark := claim.MarkOn(b.binding)
	b.held = ours && (!mark.Held() || mark != claim.MarkOn(template))
	switch {
	case b.unavailable != nil || !ours || hash == b.revision.TemplateHash:
	case render.Check(template.Annotations) != nil:
		b.unavailable, b.refused = waiting(render.Check(template.Annotations).Error()), true
	case b.held:
		b.unavailable = waiting("its template has changed since a policy last claimed it: give it a policy")
	default:
		b.unavailable = errCatchingUp
	}
}

// put writes one member's Work. work is nil if the binding has none there.
func (b *batch) put(ctx context.Context, share schedule.Share, work *workv1alpha1.Work) (written bool, err error) {
	if work != nil && work.DeletionTimestamp.IsZero() && (b.unavailable != nil || b.held) {
		settled := render.Carries(work, b.binding.Annotations[v1alpha1.TemplateHashAnnotation], share)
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
	}
	if !work.DeletionTimestamp.IsZero() {
		return false, waiting("the previous copy is still being removed from the member")
	}
	return b.Hub.PutWork(ctx, work, func(work *workv1alpha1.Work) error {
		// A Namespace's Work passes from auto-propagation to the binding.
		work.OwnerReferences = nil
		return render.Work(work, render.Source{Template: b.template, Revision: b.revision, Rule: b.rule, Binding: b.binding}, share)
	})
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
	other, bound := render.BindingOf(work)
	if !work.DeletionTimestamp.IsZero() || bound && other != client.ObjectKeyFromObject(b.binding) || !bound && work.Annotations[v1alpha1.RevisionAnnotation] == "" {
		// Not waiting: its changes do not queue this binding.
		return nil, fmt.Errorf("the Work %s/%s has this object already", work.Namespace, work.Name)
	}
	return work, nil
}

func (b *batch) redact(err error) string {
	if b.template == nil {
		return err.Error()
	}
	return interpret.Redact(err.Error(), b.template)
}
