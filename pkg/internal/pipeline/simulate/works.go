package simulate

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strconv"

	workv1alpha1 "github.com/karmada-io/api/work/v1alpha1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/hub"
	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/node/toleration"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/place"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/place/scheduler"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/render"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/render/override"
)

// input gathers what render.Plan needs to know about a binding whose template is known. works are the binding's, by member.
func (s *Simulation) input(ctx context.Context, f *Result, binding *hub.Binding, works map[string]*workv1alpha1.Work) (*render.Input, error) {
	policies, err := s.overridesFor(ctx, f.Ref.Namespace)
	if err != nil {
		return nil, err
	}
	in := &render.Input{Binding: binding, Members: map[string]render.Member{}, AfterPurges: true, Lookups: settled{s}}
	for _, share := range names.Targets(&binding.Spec) {
		in.Members[share.Name] = render.Member{Cluster: s.Cluster(share.Name)}
	}
	for member, work := range works {
		in.Members[member] = render.Member{Cluster: s.Cluster(member), Work: work}
	}
	in.Workloads, err = s.workloadsFor(ctx, f)
	if err != nil {
		return nil, err
	}
	err = in.SetTemplate(f.Template, f.Rule, policies)
	if f.blocked {
		in.Blocked = cmp.Or(f.Blocked, &names.Blocked{Reason: render.ReasonMissingOverrides})
	}
	return in, err
}

// settled implements render.Lookups for the time when every wait for another object is over.
type settled struct{ simulation *Simulation }

func (settled) NewWork(string) (*workv1alpha1.Work, error) { return &workv1alpha1.Work{}, nil }

func (settled) Autoscaled() (bool, error) { return false, nil }

func (settled) Prerequisites(string, *workv1alpha1.Work, *workv1alpha1.Work, render.Copy) (*names.Blocked, error) {
	return nil, nil
}

func (l settled) Neighbours() ([]*hub.Binding, error) { return l.simulation.World.Bindings, nil }

// foresee works out what each member will have of a template. had is what it has now, and works are the Works behind that.
func (p *Plan) foresee(ctx context.Context, s *Simulation, f *Result, had map[string]*Sent, works map[string]*workv1alpha1.Work) (map[string]*Sent, error) {
	has := map[string]*Sent{}
	give := func(member string, manifest *unstructured.Unstructured, share int32) {
		has[member] = f.sent(s.tolerated(member, manifest, cmp.Or(had[member], &Sent{}).Manifest), share)
	}
	keep := func(member, problem string) {
		has[member] = had[member]
		if problem != "" {
			p.warn(f.Ref, "%s keeps what it has: %s", member, problem)
		}
	}
	// A copy that is already on its way out is not a result of the supposition.
	for member := range had {
		if f.Stored != nil && !f.Everywhere && !names.IsTarget(&f.Stored.Spec, member) {
			keep(member, "")
		}
	}

	binding := f.foreseen()
	// These cases have no plan: a Namespace that needs no binding, and a template that the reader cannot see.
	if binding == nil || f.Everywhere || f.Template == nil {
		copies, err := s.Copies(ctx, f, binding)
		for _, member := range slices.Sorted(maps.Keys(copies)) {
			if made := copies[member]; made.Err != nil {
				keep(member, made.Err.Error())
			} else {
				give(member, made.Manifest, made.Replicas)
			}
		}
		return has, err
	}

	in, err := s.input(ctx, f, binding, works)
	if err != nil {
		return nil, err
	}
	steps, shares := render.Plan(in), names.Targets(&binding.Spec)
	for i, step := range steps.Targets {
		switch {
		case step.Copy != nil:
			give(step.Member, step.Copy.Manifest, shares[i].Replicas)
		case step.Err != nil:
			keep(step.Member, step.Err.Error())
		case step.Blocked.Is(render.ReasonOverrideFailed):
			keep(step.Member, step.Blocked.Message)
		case step.Blocked == nil && soleManifest(step.Work) != nil:
			// The content stays, but the member's tolerations can still change.
			give(step.Member, soleManifest(step.Work), shares[i].Replicas)
		default:
			keep(step.Member, "")
		}
	}
	for _, step := range steps.Leftovers {
		// The other reasons for a copy to stay pass with time, and the change gets a note about them.
		if step.Blocked.Is(render.ReasonNotReplaced) {
			keep(step.Member, "")
		}
	}
	return has, nil
}

func (f *Result) sent(manifest *unstructured.Unstructured, share int32) *Sent {
	if !f.Rule.HasReplicas() {
		return &Sent{Manifest: manifest}
	}
	// An override may have set the count.
	if manifest != nil {
		if needs, err := f.Rule.Needs(manifest); err == nil {
			share = needs.Replicas
		}
	}
	return &Sent{Manifest: manifest, Replicas: &share}
}

// sent returns what each member is sent of a template now, and the Works that say so.
func (s *Simulation) sent(ctx context.Context, f *Result) (map[string]*Sent, map[string]*workv1alpha1.Work, error) {
	members := sets.New[string]()
	if f.Stored != nil {
		for _, share := range names.Targets(&f.Stored.Spec) {
			members.Insert(share.Name)
		}
		// These include the members that still have a copy though the placement has left them.
		for _, item := range f.Stored.Status.AggregatedStatus {
			members.Insert(item.ClusterName)
		}
	}
	for _, cluster := range s.World.Clusters {
		if f.Everywhere {
			members.Insert(cluster.Name)
		}
	}
	sent, works := map[string]*Sent{}, map[string]*workv1alpha1.Work{}
	for member := range members {
		work, err := hub.FindWork(ctx, s.Hub, f.Ref, member, names.Work(f.Ref))
		if apierrors.IsForbidden(err) {
			return s.rendered(ctx, f.Ref)
		} else if err != nil {
			return nil, nil, err
		}
		if manifest := soleManifest(work); manifest != nil {
			share, _ := strconv.ParseInt(work.Annotations[v1alpha1.ReplicasAnnotation], 10, 32)
			sent[member] = f.sent(s.tolerated(member, manifest, nil), int32(share))
			works[member] = work
		}
	}
	return sent, works, nil
}

func soleManifest(work *workv1alpha1.Work) *unstructured.Unstructured {
	if len(work.Spec.Workload.Manifests) != 1 || !work.DeletionTimestamp.IsZero() {
		return nil
	}
	manifest, _ := render.Parse(work.Spec.Workload.Manifests[0])
	return manifest
}

// rendered is sent for a reader who may not read Works. It assumes that the Works match their binding.
func (s *Simulation) rendered(ctx context.Context, ref names.Ref) (map[string]*Sent, map[string]*workv1alpha1.Work, error) {
	f, err := s.Claim(ctx, ref)
	if err != nil {
		return nil, nil, err
	}
	copies, err := s.Copies(ctx, f, f.Stored)
	sent, works := map[string]*Sent{}, map[string]*workv1alpha1.Work{}
	for member, made := range copies {
		works[member] = &workv1alpha1.Work{ObjectMeta: metav1.ObjectMeta{Annotations: map[string]string{
			v1alpha1.TemplateHashAnnotation:  cmp.Or(f.Stored, &hub.Binding{}).Annotations[v1alpha1.TemplateHashAnnotation],
			v1alpha1.OverridesHashAnnotation: override.Hash(made.Overrides),
			v1alpha1.ReplicasAnnotation:      strconv.Itoa(int(made.Replicas)),
		}}}
		made.RecordDivision(works[member])
		sent[member] = f.sent(s.tolerated(member, made.Manifest, nil), made.Replicas)
	}
	return sent, works, err
}

// foreseen is the binding as it will be once its replicas have finished moving. A move that is already under way
// is not a result of the supposition, so it is shown as it stands.
func (f *Result) foreseen() *hub.Binding {
	switch shifted := place.Shifted(f.Binding); {
	case f.Outcome.Blind || shifted == nil:
		return f.Binding
	case f.Stored != nil && place.Shifting(f.Stored) && slices.Equal(shifted.Spec.Clusters, place.Shifted(f.Stored).Spec.Clusters):
		standing := f.Binding.DeepCopy()
		standing.Spec.Clusters = f.Stored.Spec.Clusters
		names.SetHandovers(standing, names.Handovers(f.Stored))
		return standing
	default:
		return shifted
	}
}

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
	for _, cluster := range s.World.Clusters {
		if f.Everywhere && cluster.DeletionTimestamp.IsZero() {
			var made Copy
			made.Copy, made.Err = render.Manifest(f.Template, f.Rule, nil, scheduler.Share{Name: cluster.Name}, cluster, policies)
			copies[cluster.Name] = made
		}
	}
	if binding == nil {
		return copies, nil
	}
	var in *render.Input
	if f.Template != nil {
		if in, err = s.input(ctx, f, binding, nil); err != nil {
			return nil, err
		}
	}
	for _, share := range names.Targets(&binding.Spec) {
		made := Copy{Replicas: share.Replicas}
		if in != nil {
			made.Copy, made.Err = in.Copy(in.Revision, share.Name)
		}
		copies[share.Name] = made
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
