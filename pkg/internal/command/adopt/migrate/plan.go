package migrate

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	clusterv1alpha1 "github.com/karmada-io/api/cluster/v1alpha1"
	policyv1alpha1 "github.com/karmada-io/api/policy/v1alpha1"
	workv1alpha1 "github.com/karmada-io/api/work/v1alpha1"
	workv1alpha2 "github.com/karmada-io/api/work/v1alpha2"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/json"

	"github.com/navarch-io/navarch/pkg/internal/hub"
	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/interpreter"
	"github.com/navarch-io/navarch/pkg/internal/kube/discovery"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/claim"
)

var (
	clusterKind  = schema.GroupKind{Group: clusterv1alpha1.GroupName, Kind: "Cluster"}
	workKind     = schema.GroupKind{Group: workv1alpha1.GroupName, Kind: "Work"}
	priorityKind = schema.GroupKind{Group: "scheduling.k8s.io", Kind: "PriorityClass"}
)

// step orders the copying. Namespaces must exist before policies and overrides, and those before templates.
type step int

const (
	clusterRules step = iota
	// prerequisites are the templates that others need: Namespaces, CRDs and PriorityClasses.
	prerequisites
	namespacedRules
	templates
	// last waits until every member is taken over: a ClusterTaintPolicy would empty one that has yet to report.
	last
)

// item is one object to copy.
type item struct {
	// Unstructured is as it is to be created.
	*unstructured.Unstructured
	step step
	// holder is the claim that a template had.
	holder claim.Mark
	// present is set if the hub has it already.
	present bool
}

// plan says which objects of an export to copy, and what prevents that. Making it needs no client.
type plan struct {
	members []*memberCopy
	items   map[names.Ref]*item
	// bindings are Karmada's, by template.
	bindings map[names.Ref]*hub.Binding

	// blockers always stop the migration. unsupported objects stop it unless the user gives --skip-unsupported.
	blockers, unsupported, notes []finding
}

// controlPlane reports whether a kind is one that Karmada itself acts on.
func controlPlane(kind schema.GroupKind) bool {
	return strings.HasSuffix(kind.Group, ".karmada.io") || kind.Group == "multicluster.x-k8s.io" && strings.HasPrefix(kind.Kind, "Service")
}

func isPolicy(ref names.Ref) bool {
	return ref.Group == policyv1alpha1.GroupName && strings.HasSuffix(ref.Kind, policyv1alpha1.ResourceKindPropagationPolicy)
}

// decode goes through JSON, whose errors name the field.
func decode(object *unstructured.Unstructured, into any) error {
	text, err := object.MarshalJSON()
	if err == nil {
		err = json.Unmarshal(text, into)
	}
	if err != nil {
		return fmt.Errorf("%s is malformed: %w; export it again", names.RefOf(object), err)
	}
	return nil
}

// newPlan sorts an export. served is what the hub serves.
func newPlan(objects []*unstructured.Unstructured, served *discovery.Snapshot) (*plan, error) {
	p := &plan{items: map[names.Ref]*item{}, bindings: map[names.Ref]*hub.Binding{}}
	all := map[names.Ref]*unstructured.Unstructured{}
	for _, object := range objects {
		// Malformed labels would be read as no labels, and another policy might then claim the template.
		if err := decode(object, &metav1.PartialObjectMetadata{}); err != nil {
			return nil, err
		}
		all[names.RefOf(object)] = object
	}
	if all[names.Ref{Kind: "ConfigMap", Namespace: hub.IdentityKey.Namespace, Name: hub.IdentityKey.Name}] != nil {
		return nil, errors.New("the source is a Navarch hub: name Karmada's API server. To move a hub, use `navarch backup` and `navarch restore`")
	}

	// The control plane's kinds come first, as bindings say which other objects are templates.
	var others []names.Ref
	for _, ref := range slices.SortedFunc(maps.Keys(all), names.Compare) {
		var err error
		switch object := all[ref]; {
		case object.GetDeletionTimestamp() != nil:
			p.note(ref, "it is being deleted, so it is not copied. Any copies of it stay in the members")
		case !controlPlane(ref.GroupKind()):
			others = append(others, ref)
		case ref.GroupKind() == clusterKind:
			err = p.addMember(object, all)
		case ref.Group == workv1alpha2.GroupName && strings.HasSuffix(ref.Kind, workv1alpha2.ResourceKindResourceBinding):
			err = p.addBinding(object)
		default:
			p.addRule(object, served)
		}
		if err != nil {
			return nil, err
		}
	}
	if len(p.members) == 0 && len(p.blockers) == 0 {
		return nil, errors.New("the source has no Clusters: name Karmada's API server, or export them with `kubectl get clusters -o yaml`")
	}
	ownRoles := 0
	for _, ref := range others {
		switch object := all[ref]; {
		case p.wanted(object):
			p.addTemplate(object)
		case ref.Kind == "ClusterRoleBinding" && !strings.HasPrefix(ref.Name, "system:") && !strings.Contains(ref.Name, "karmada") && ref.Name != "cluster-admin":
			ownRoles++
		}
	}
	if ownRoles > 0 {
		p.notes = append(p.notes, finding{"ClusterRoleBindings", fmt.Sprintf("%d that no policy propagates are not copied: grant access to the hub again", ownRoles)})
	}
	return p, nil
}

func (p *plan) addBinding(object *unstructured.Unstructured) error {
	if object.GroupVersionKind().Version != workv1alpha2.GroupVersion.Version {
		p.block(names.RefOf(object), "it is exported as "+object.GetAPIVersion()+", which lacks its placement: export it as v1alpha2")
		return nil
	}
	binding := &hub.Binding{}
	err := decode(object, binding)
	p.bindings[names.TemplateOf(binding.Spec.Resource)] = binding
	return err
}

// addRule takes the control plane's kinds other than Clusters and bindings.
func (p *plan) addRule(object *unstructured.Unstructured, served *discovery.Snapshot) {
	ref, copied := names.RefOf(object), &item{Unstructured: withoutKarmadaFields(object), step: clusterRules}
	switch {
	case ref.GroupKind() == workKind && !handWritten(object):
		return // The manager makes its own.
	case ref.GroupKind() == workKind:
		copied.step = templates
	case ref.Kind == "WorkloadRebalancer":
		p.note(ref, "it is not copied, because it would move replicas again")
		return
	case !strings.HasSuffix(ref.Group, ".karmada.io") || len(served.Kinds[ref.GroupKind()]) == 0:
		p.leaveOut(ref, "Navarch has no "+ref.Kind+", so this object has no effect once Karmada's controllers stop")
		return
	case names.Reserved(ref.Namespace):
		return
	case ref.Kind == "ClusterTaintPolicy":
		copied.step = last
	case ref.Namespace != "":
		copied.step = namespacedRules
	}
	p.items[ref] = copied
}

// handWritten reports whether a user wrote a Work. A controller's Work has an owner, or that controller's label.
func handWritten(work *unstructured.Unstructured) bool {
	_, bound := names.BindingOf(work)
	return !bound && len(work.GetOwnerReferences()) == 0 && !slices.ContainsFunc(slices.Collect(maps.Keys(work.GetLabels())), func(key string) bool {
		return strings.Contains(key, "karmada.io/") && key != workv1alpha2.WorkPermanentIDLabel
	})
}

// wanted reports whether an object is a user's. That includes those that no policy propagates, such as Helm's records.
func (p *plan) wanted(object *unstructured.Unstructured) bool {
	ref := names.RefOf(object)
	secretType, _, _ := unstructured.NestedString(object.Object, "type")
	switch kind := ref.GroupKind(); {
	case p.bindings[ref] != nil || claim.MarkOn(object).Held() && !claim.Copied(object):
		return true
	case !claim.EligibleKind(kind) || names.Reserved(ref.Namespace) || names.Kubernetes(ref.Namespace) || metav1.GetControllerOfNoCopy(object) != nil,
		object.GetLabels()[names.SystemLabel] == "true" || object.GetLabels()[names.ManagedLabel] == "true":
		return false
	case kind == interpreter.Namespace:
		return !names.Reserved(ref.Name) && !slices.Contains([]string{metav1.NamespaceDefault, metav1.NamespaceSystem, metav1.NamespacePublic, corev1.NamespaceNodeLease}, ref.Name)
	case kind == interpreter.CRD:
		return !controlPlane(definedBy(object))
	case kind == priorityKind:
		return !strings.HasPrefix(ref.Name, "system-")
	}
	// Every API server makes these for itself.
	own := ref.Name == "kube-root-ca.crt" || ref.Namespace == metav1.NamespaceDefault && ref.Name == "kubernetes" ||
		ref.GroupKind() == interpreter.ServiceAccount && ref.Name == "default" || secretType == string(corev1.SecretTypeServiceAccountToken)
	return ref.Namespace != "" && !own
}

func definedBy(crd *unstructured.Unstructured) (kind schema.GroupKind) {
	kind.Group, _, _ = unstructured.NestedString(crd.Object, "spec", "group")
	kind.Kind, _, _ = unstructured.NestedString(crd.Object, "spec", "names", "kind")
	return kind
}

func (p *plan) addTemplate(object *unstructured.Unstructured) {
	ref, copied := names.RefOf(object), &item{Unstructured: withoutKarmadaFields(object), step: templates, holder: claim.MarkOn(object)}
	if binding := p.bindings[ref]; !copied.holder.Held() && binding != nil {
		copied.holder = claim.MarkOn(binding)
	}
	if kind := ref.GroupKind(); kind == interpreter.Namespace || kind == interpreter.CRD || kind == priorityKind {
		copied.step = prerequisites
	}
	p.items[ref] = copied
}

// sorted lists the items that pass a test.
func (p *plan) sorted(keep func(*item) bool) (items []*item) {
	for _, ref := range slices.SortedFunc(maps.Keys(p.items), names.Compare) {
		if keep(p.items[ref]) {
			items = append(items, p.items[ref])
		}
	}
	return items
}

func (p *plan) block(ref names.Ref, why string) {
	p.blockers = append(p.blockers, finding{ref.String(), why})
}

func (p *plan) note(ref names.Ref, what string) {
	p.notes = append(p.notes, finding{ref.String(), what})
}

func (p *plan) leaveOut(ref names.Ref, why string) {
	delete(p.items, ref)
	p.unsupported = append(p.unsupported, finding{ref.String(), why})
}
