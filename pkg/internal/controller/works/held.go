package works

import (
	"context"
	"slices"

	workv1alpha1 "github.com/karmada-io/api/work/v1alpha1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/depend"
	"github.com/navarch-io/navarch/pkg/internal/hub"
	"github.com/navarch-io/navarch/pkg/internal/names"
	"github.com/navarch-io/navarch/pkg/internal/render"
	"github.com/navarch-io/navarch/pkg/internal/rollout"
	"github.com/navarch-io/navarch/pkg/internal/rulebook"
	"github.com/navarch-io/navarch/pkg/internal/schedule"
)

// heldUp is a wait for another object's rollout, which can last for days.
type heldUp struct{ waiting }

func (h heldUp) Unwrap() error { return h.waiting }

// rescale gives a Work whose content a rollout holds up its share and its settings, which must not wait.
func (b *batch) rescale(ctx context.Context, work *workv1alpha1.Work, share schedule.Share) (written bool, err error) {
	return hub.PutWork(ctx, b.Hub.Client, work, func(want *workv1alpha1.Work) error {
		render.Control(want, b.binding, share.Name)
		err := render.Rescale(want, b.rule, share)
		render.MarkUrgent(want, work, b.Hub.Bindings.FailingOver(ctx, b.binding))
		return err
	})
}

// needs are those of a member's copy, and of the one that a rollback would give it. Until the rollout is complete they are held
// in the member even if they leave the hub, as a generated ConfigMap does with the very change that is being staged.
func (s *staging) needs(ctx context.Context, member string, made render.Copy) (needs []names.Ref, err error) {
	copies := []render.Copy{made}
	if progress := rollout.Member(&s.Status, member); progress.GoodRevision != progress.Revision {
		good, err := s.revisionAt(ctx, progress.GoodRevision)
		if err == nil {
			made, err = s.copyAt(ctx, good, member)
		}
		if rulebook.IsTransient(err) {
			return nil, err
		} else if err == nil {
			copies = append(copies, made)
		}
	}
	for _, made := range copies {
		references, found, err := s.referencesOf(ctx, made)
		if err != nil {
			return nil, err
		}
		needs = append(needs, found...)
		for _, reference := range references {
			ref := depend.Where(reference)
			if ref.Name == "" || slices.Contains(needs, ref) || len(needs) >= depend.MaxDependencies {
				continue
			}
			s.sought.add(client.ObjectKeyFromObject(s.binding), ref)
			work, err := hub.FindWork(ctx, s.Hub.Cache, ref, member, names.Work(ref))
			if err == nil && work.ResourceVersion != "" && (work.DeletionTimestamp.IsZero() || s.Status.Phase != v1alpha1.RolloutComplete) {
				needs = append(needs, ref)
			}
		}
	}
	return needs, nil
}

// referencesOf finds nothing on the hub without propagateDeps: only what a policy of its own has sent to a member is kept there.
func (s *staging) referencesOf(ctx context.Context, made render.Copy) (references []depend.Reference, found []names.Ref, err error) {
	if s.binding.Spec.PropagateDeps {
		return s.dependenciesOf(ctx, made.Manifest)
	}
	// A rule that fails must not stop an object whose dependencies nobody has asked for.
	if references, err = s.rule.Dependencies(made.Manifest); rulebook.IsTransient(err) {
		return nil, nil, err
	}
	references, _ = depend.Allowed(s.ref, references)
	return references, nil, nil
}
