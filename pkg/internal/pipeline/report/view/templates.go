package view

import (
	"slices"
	"strings"

	policyv1alpha1 "github.com/karmada-io/api/policy/v1alpha1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/hub"
	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/interpreter"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/claim"
)

const (
	// NoPolicy is the Summary of a template that no policy selects.
	NoPolicy   = "no policy selects it"
	everywhere = "sent to every member"
	notSent    = "not sent to any member"

	selectIt    = "select it with a PropagationPolicy or ClusterPropagationPolicy"
	helmRelease = "meta.helm.sh/release-name"
)

// template is the metadata of an object on the hub.
type template struct {
	claim.Template
	meta *metav1.ObjectMeta
}

// finding is about a template that has no binding, or whose edits do not reach its binding.
type finding struct {
	ref   names.Ref
	bound bool
	// problem and next are empty if nothing is wrong.
	summary, problem, next string
}

// judgeTemplates has a finding for each template that is blocked, and for each that a policy could send but has no binding.
func judgeTemplates(templates []template, bindings []*hub.Binding, policies []*claim.Policy, hubRunsWorkloads bool) (findings []finding) {
	bound, delivered := sets.New[names.Ref](), sets.New[string]()
	for _, binding := range bindings {
		bound.Insert(names.TemplateOf(binding.Spec.Resource))
	}
	for _, t := range templates {
		if release := t.release(); release != "" && bound.Has(t.Ref) {
			delivered.Insert(release)
		}
	}
	for _, t := range templates {
		f := finding{ref: t.Ref, bound: bound.Has(t.Ref), summary: notSent, next: forMessage(t.Ref)}
		block := claim.OwnBlock(t.meta)
		if !t.meta.DeletionTimestamp.IsZero() || block == nil && (f.bound || claim.Ineligible(t.Ref, t.meta, hubRunsWorkloads) != "") {
			continue
		}
		switch policy := claim.Decide(t.Template, claim.MarkOn(t.meta).Policy, policies); {
		case block != nil:
			f.problem = block.Message
		case t.GroupKind() == interpreter.Namespace && claim.AutoPropagated(t.meta, hubRunsWorkloads):
			f.summary = everywhere
		case policy != nil && t.meta.Annotations[v1alpha1.LazyHoldAnnotation] != "":
			f.problem, f.next = claim.MarkFor(policy).String()+" is Lazy, and has not sent it yet", "edit the object"
		case policy != nil:
			f.problem, f.next = notClaimedYet(policy), "wait; if this lasts, run `navarch status "+arguments(t.Ref)+"`"
		case t.madeByTheHub():
			continue
		default:
			f.summary, f.problem = NoPolicy, t.whyMissed(delivered, hubRunsWorkloads)
			f.next = selectIt + "; if it is meant for the hub alone, label it `" + names.ClaimedByLabel + "=hub`"
		}
		findings = append(findings, f)
	}
	return findings
}

func notClaimedYet(policy *claim.Policy) string {
	return claim.MarkFor(policy).String() + " selects it, but the manager has not claimed it yet"
}

// madeByTheHub reports whether a controller made an object, or it is one that a policy for its whole kind would leave alone.
func (t template) madeByTheHub() bool {
	wide := &claim.Policy{Spec: policyv1alpha1.PropagationSpec{
		ResourceSelectors: []policyv1alpha1.ResourceSelector{{APIVersion: t.GroupKind().WithVersion(t.Versions[0]).GroupVersion().String(), Kind: t.Kind}},
	}}
	return metav1.GetControllerOfNoCopy(t.meta) != nil || claim.Match(wide, t.Template) == claim.NoMatch
}

// whyMissed says why it is probably a mistake that no policy selects a template. It is empty for one that may be meant for the hub.
func (t template) whyMissed(delivered sets.Set[string], hubRunsWorkloads bool) string {
	// A GitOps application often has the hub's own roles and settings too. A Helm release is meant to run as a whole.
	workloadPart, fromHelm := claim.TenantKind(t.GroupKind()), t.meta.Annotations[helmRelease] != ""
	switch {
	case hubRunsWorkloads && t.GroupKind() == interpreter.PersistentVolumeClaim && !fromHelm:
		// A StatefulSet that runs on the hub gives its labels to its claims.
	case delivered.Has(t.release()) && (workloadPart || fromHelm):
		return NoPolicy + ", though other objects of its release are sent to members"
	case workloadPart && !hubRunsWorkloads && !slices.Contains([]string{"ConfigMap", "Secret", "ServiceAccount"}, t.Kind):
		return NoPolicy + ", and it has no effect on the hub"
	}
	return ""
}

// release identifies what Helm, Flux or Argo CD has installed an object with. It is empty for other objects.
func (t template) release() string {
	labels, annotations := t.Labels, t.meta.Annotations
	application, _, _ := strings.Cut(annotations["argocd.argoproj.io/tracking-id"], ":")
	for _, release := range [][]string{
		{annotations[helmRelease], annotations["meta.helm.sh/release-namespace"], "Helm"},
		{labels["kustomize.toolkit.fluxcd.io/name"], labels["kustomize.toolkit.fluxcd.io/namespace"], "Flux"},
		{application, "Argo CD"},
		{labels["app.kubernetes.io/instance"], t.Namespace},
	} {
		if release[0] != "" {
			return strings.Join(release, "/")
		}
	}
	return ""
}

// orphaned reports whether the template of a binding that the manager made was deleted with --cascade=orphan.
func orphaned(binding *hub.Binding) bool {
	return binding.Annotations[v1alpha1.TemplateHashAnnotation] != "" && metav1.GetControllerOfNoCopy(binding) == nil && binding.DeletionTimestamp.IsZero()
}

// whyReleased says that a binding has lost its policy, so that edits no longer reach its copies. It is empty otherwise.
func whyReleased(binding *hub.Binding) string {
	if claim.MarkOn(binding).Held() || len(binding.Spec.Clusters) == 0 || !binding.DeletionTimestamp.IsZero() {
		return ""
	}
	// The template has lost its marks together with the binding, so its name is all that matters.
	released := &unstructured.Unstructured{}
	released.SetAPIVersion(binding.Spec.Resource.APIVersion)
	released.SetKind(binding.Spec.Resource.Kind)
	released.SetNamespace(binding.Spec.Resource.Namespace)
	released.SetName(binding.Spec.Resource.Name)
	if blocked := claim.WhyBlocked(released, binding, false); blocked.Is(claim.ReasonReleased) {
		return blocked.Message
	}
	return ""
}
