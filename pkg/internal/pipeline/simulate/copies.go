package simulate

import (
	"context"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/hub"
	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/node/toleration"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/place/scheduler"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/render"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/render/override"
)

// Copy is what one member is sent. Its Manifest is nil if Err is set, or the template is not known.
type Copy struct {
	render.Copy
	Replicas int32
	// Err is why the member keeps what it has.
	Err error
}

func (s *Simulation) overridesFor(ctx context.Context, namespace string) ([]*override.Policy, error) {
	policies, read := s.overrides[namespace]
	if !read {
		var err error
		if policies, err = hub.OverridesFor(ctx, s.Hub, namespace); s.excuse("some override policies", err) != nil {
			return nil, err
		}
		s.overrides[namespace] = policies
	}
	return policies, nil
}

// Copies renders a template, by member, for a binding, which may be nil.
func (s *Simulation) Copies(ctx context.Context, f *Result, binding *hub.Binding) (map[string]Copy, error) {
	policies, err := s.overridesFor(ctx, f.Ref.Namespace)
	if err != nil {
		return nil, err
	}
	copies := map[string]Copy{}
	add := func(binding *hub.Binding, share scheduler.Share) {
		made := Copy{Replicas: share.Replicas}
		if f.Template != nil {
			made.Copy, made.Err = render.Manifest(f.Template, f.Rule, binding, share, s.Cluster(share.Name), policies)
		}
		copies[share.Name] = made
	}
	for _, cluster := range s.World.Clusters {
		if f.Everywhere && cluster.DeletionTimestamp.IsZero() {
			add(nil, scheduler.Share{Name: cluster.Name})
		}
	}
	if binding != nil {
		for _, share := range names.Targets(&binding.Spec) {
			add(binding, share)
		}
	}
	return copies, nil
}

// tolerated is a manifest with what a member's TolerationPolicies add. earlier, which may be nil, is what the member has.
func (s *Simulation) tolerated(name string, manifest, earlier *unstructured.Unstructured) *unstructured.Unstructured {
	member := s.members[name]
	if manifest == nil || member == nil {
		return manifest
	}
	var taints []v1alpha1.SeenTaint
	if report := member.Status.Tolerations; report != nil {
		taints = report.Taints
	}
	manifest = manifest.DeepCopy()
	toleration.Delivered(manifest, earlier, toleration.Selecting(member.Spec.Tolerations, names.RefOf(manifest), manifest.GetLabels()), taints)
	return manifest
}
