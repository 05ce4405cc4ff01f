package aggregate

import (
	"encoding/json"
	"fmt"
	"slices"
	"time"

	workv1alpha2 "github.com/karmada-io/api/work/v1alpha2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/interpreter"
)

// Totals is what a template's status is made from.
type Totals struct {
	Reports []Report
	// BindingCurrent is set when the binding was made from the template's current version, and its shares add up to its replicas.
	BindingCurrent bool
	// Duplicated is set when each member runs all the replicas.
	Duplicated bool
	// PerMember shows the least advanced member of a Duplicated workload, in place of the sum.
	PerMember bool
	Now       time.Time
	// Rule is that of the template's kind.
	Rule interpreter.Rule
	// KeepStale keeps the stored fields other than counts and conditions when no member has a status. A schema may require them.
	KeepStale bool
	// Stopped says where and why the staged rollout of the current version has failed. Staging says how far a running one has got.
	Stopped, Staging string
	// Completions is nil unless the template is a Job whose completions are divided.
	Completions *names.Completions
}

// NewTotals gathers a binding's reports for its template, whose hash is given.
func NewTotals(template metav1.Object, hash string, binding *workv1alpha2.ResourceBinding, reports []Report, now time.Time) Totals {
	totals := Totals{Reports: slices.Clone(reports), Duplicated: !names.Divided(&binding.Spec), Now: now, Completions: names.CompletionsOf(binding)}
	recorded, ours := binding.Annotations[v1alpha1.TemplateHashAnnotation]
	totals.BindingCurrent = !ours || recorded == hash
	// A binding that was written by hand does not say which version it stands for, but its Works do.
	for i, report := range totals.Reports {
		totals.Reports[i].Current = report.Current && report.source == hash
	}
	var sum int32
	for _, target := range binding.Spec.Clusters {
		sum += target.Replicas
		totals.BindingCurrent = totals.BindingCurrent && (!totals.Duplicated || target.Replicas == binding.Spec.Replicas)
	}
	totals.BindingCurrent = totals.BindingCurrent && (totals.Duplicated || len(binding.Spec.Clusters) == 0 || sum == binding.Spec.Replicas)
	totals.PerMember = totals.Duplicated && perMember(template, binding)
	return totals
}

func perMember(template, binding metav1.Object) bool {
	for _, object := range []metav1.Object{template, binding} {
		if mode := object.GetAnnotations()[v1alpha1.StatusAnnotation]; mode != "" {
			return mode == v1alpha1.StatusPerMember
		}
	}
	// Helm and Flux wait for ever while status.replicas exceeds spec.replicas.
	labels := template.GetLabels()
	return labels["app.kubernetes.io/managed-by"] == "Helm" ||
		labels["helm.toolkit.fluxcd.io/name"] != "" || labels["kustomize.toolkit.fluxcd.io/name"] != ""
}

type rule func(*unstructured.Unstructured, Totals) (map[string]any, error)

var rules = map[schema.GroupKind]rule{
	interpreter.Deployment:            typed(deployment),
	interpreter.StatefulSet:           typed(statefulSet),
	interpreter.ReplicaSet:            typed(replicaSet),
	interpreter.DaemonSet:             typed(daemonSet),
	interpreter.Job:                   typed(job),
	interpreter.CronJob:               typed(cronJob),
	interpreter.Service:               typed(service),
	interpreter.Ingress:               typed(ingress),
	interpreter.Pod:                   typed(pod),
	interpreter.PersistentVolume:      typed(persistentVolume),
	interpreter.PersistentVolumeClaim: typed(volumeClaim),
	interpreter.DisruptionBudget:      typed(disruptionBudget),
	interpreter.Autoscaler:            typed(autoscaler),
}

// HasRule reports whether a kind has a built-in rule.
func HasRule(kind schema.GroupKind) bool { return rules[kind] != nil }

// Template returns a template's new status, or nil if the stored status is right. Call it only for a kind that is given a status, which Writes reports.
func Template(template *unstructured.Unstructured, totals Totals) (map[string]any, error) {
	aggregate := rules[template.GroupVersionKind().GroupKind()]
	if _, scripted := totals.Rule.Script(interpreter.AggregateStatus); scripted || aggregate == nil {
		aggregate = custom
	}
	status, err := aggregate(template, totals)
	if err != nil {
		return nil, err
	}
	return withStalled(template, status, totals), nil
}

// member is a Report with its status decoded. Status is the zero value if there is none.
type member[S any] struct {
	Report
	Status S
	// Present is set when the member has the object.
	Present bool
	// Observed is set when the member's own controller has seen the current content.
	Observed bool
}

// typed adapts a rule that is given the template and its stored status, and returns the new status.
func typed[T, S any](decide func(template *T, before S, members []member[S], totals Totals) S) rule {
	return func(object *unstructured.Unstructured, totals Totals) (map[string]any, error) {
		var template T
		var before S
		converter := runtime.DefaultUnstructuredConverter
		if err := converter.FromUnstructured(object.Object, &template); err != nil {
			return nil, fmt.Errorf("reading the template: %w", err)
		}
		stored, _ := object.Object["status"].(map[string]any)
		if err := converter.FromUnstructured(stored, &before); err != nil {
			return nil, fmt.Errorf("reading the template's status: %w", err)
		}
		was, err := json.Marshal(before)
		if err != nil {
			return nil, err
		}
		members := make([]member[S], len(totals.Reports))
		for i, report := range totals.Reports {
			members[i] = decode[S](report)
		}
		after := decide(&template, before, members, totals)
		if is, err := json.Marshal(after); err != nil || string(is) == string(was) {
			return nil, err
		}
		return converter.ToUnstructured(&after)
	}
}

// decode treats a report that cannot be parsed as unknown, so that the other members' reports still count.
func decode[S any](report Report) member[S] {
	m := member[S]{Report: report}
	if report.Status == nil {
		return m
	}
	var generations struct{ Generation, ObservedGeneration int64 }
	if json.Unmarshal(report.Status, &m.Status) != nil || json.Unmarshal(report.Status, &generations) != nil {
		report.Unknown = true
		return member[S]{Report: report}
	}
	m.Present = true
	m.Observed = report.Current && generations.ObservedGeneration >= generations.Generation
	return m
}

// everyTarget reports whether all members of the placement pass. It is true if there are none.
func everyTarget[S any](members []member[S], pass func(member[S]) bool) bool {
	return !slices.ContainsFunc(members, func(m member[S]) bool { return m.Target && !pass(m) })
}

func observedByAll[S any](members []member[S], totals Totals) bool {
	return totals.BindingCurrent && everyTarget(members, func(m member[S]) bool { return m.Observed })
}
