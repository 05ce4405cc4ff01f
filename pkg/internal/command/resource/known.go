package resource

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	clusterv1alpha1 "github.com/karmada-io/api/cluster/v1alpha1"
	workv1alpha1 "github.com/karmada-io/api/work/v1alpha1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	utilerrors "k8s.io/apimachinery/pkg/util/errors"
	"k8s.io/apimachinery/pkg/util/json"

	"github.com/navarch-io/navarch/pkg/internal/cluster/member"
	"github.com/navarch-io/navarch/pkg/internal/command"
	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/render"
)

// knownNote is printed with everything that is shown for a pull member.
const knownNote = "it is in pull mode, so this is what the hub knows: the objects that were sent there, with their last reported status. " +
	"To see the member's own objects, such as Pods, add a context with the member's name to your kubeconfig"

// Known is what the hub knows of an object in a pull member.
type Known struct {
	// Object is what was sent, with the status that was last reported.
	Object *unstructured.Unstructured
	Work   *workv1alpha1.Work
	// Applied is nil until the agent has reported.
	Applied *metav1.Condition
	Health  workv1alpha1.ResourceHealth
}

// readKnown answers a query from a member's Works, and adds a note to tally that it did so. Like kubectl's builder, it may return both
// objects and errors.
func readKnown(ctx context.Context, s *command.Scope, cluster *clusterv1alpha1.Cluster, q Query, tally *Tally) ([]Known, error) {
	works, err := command.Works(ctx, s.Hub, cluster.Name)
	if apierrors.IsForbidden(err) {
		return nil, fmt.Errorf("%w, and you may not read its Works: see `navarch status KIND/NAME`", command.ErrPullMember)
	} else if err != nil {
		return nil, s.Hub.Explain(err)
	}
	tally.Note(cluster.Name, knownNote)
	var problems []error
	if !meta.IsStatusConditionTrue(cluster.Status.Conditions, clusterv1alpha1.ClusterConditionReady) {
		problems = append(problems, errors.New("its agent does not report it ready, so the status of its objects is unknown: see `navarch doctor`"))
		for _, work := range works {
			work.Status = workv1alpha1.WorkStatus{}
		}
	}
	all := slices.DeleteFunc(knownIn(works), func(known Known) bool { return !q.selects(known.Object) })

	var found []Known
	for _, wanted := range q.Wanted {
		for _, kind := range s.Kinds.Expand(wanted.Kind) {
			target, err := s.Kinds.Resolve(kind, cmp.Or(wanted.Namespace, s.Namespace), wanted.Name)
			if errors.As(err, new(command.NoKindError)) {
				problems = append(problems, fmt.Errorf("%s %q", unknownKind, kind))
				continue
			} else if err != nil {
				return nil, err
			}
			before := len(found)
			for _, known := range all {
				ref := names.RefOf(known.Object)
				if ref.GroupKind() == target.GroupKind() && (q.AllNamespaces || ref.Namespace == target.Namespace) && (target.Name == "" || ref.Name == target.Name) {
					found = append(found, known)
				}
			}
			if target.Name != "" && len(found) == before {
				mapping, err := s.Hub.RESTMapper().RESTMapping(target.GroupKind())
				if err != nil {
					return nil, err
				}
				problems = append(problems, wanted.locate(apierrors.NewNotFound(mapping.Resource.GroupResource(), target.Name)))
			}
		}
	}
	return found, utilerrors.NewAggregate(problems)
}

func knownIn(works []*workv1alpha1.Work) (all []Known) {
	for _, work := range works {
		for _, manifest := range work.Spec.Workload.Manifests {
			object, err := render.Parse(manifest)
			if err != nil {
				continue // It was never delivered.
			}
			known := Known{Object: object, Work: work, Health: workv1alpha1.ResourceUnknown, Applied: meta.FindStatusCondition(work.Status.Conditions, workv1alpha1.WorkApplied)}
			for _, entry := range work.Status.ManifestStatuses {
				if ref, _ := member.Identified(entry.Identifier); ref != names.RefOf(object) {
					continue
				}
				var status map[string]any
				known.Health = entry.Health
				if entry.Status != nil && json.Unmarshal(entry.Status.Raw, &status) == nil {
					object.Object["status"] = status
				}
			}
			all = append(all, known)
		}
	}
	slices.SortFunc(all, func(a, b Known) int { return names.Compare(names.RefOf(a.Object), names.RefOf(b.Object)) })
	return all
}

// selects applies the selectors, which Parse has checked.
func (q Query) selects(object *unstructured.Unstructured) bool {
	byLabel, _ := labels.Parse(q.Labels)
	byField, values := fields.ParseSelectorOrDie(q.Fields), fields.Set{}
	for _, requirement := range byField.Requirements() {
		if value, ok, _ := unstructured.NestedFieldNoCopy(object.Object, strings.Split(requirement.Field, ".")...); ok {
			values[requirement.Field] = fmt.Sprint(value)
		}
	}
	return byLabel.Matches(labels.Set(object.GetLabels())) && byField.Matches(values)
}
