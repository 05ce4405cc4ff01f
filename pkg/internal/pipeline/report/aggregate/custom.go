package aggregate

import (
	"encoding/json"
	"fmt"
	"reflect"
	"slices"

	workv1alpha2 "github.com/karmada-io/api/work/v1alpha2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/interpreter"
)

// Writes reports whether templates of a kind are given a status.
func Writes(kind schema.GroupKind, rule interpreter.Rule) bool {
	_, scripted := rule.Script(interpreter.AggregateStatus)
	return scripted || HasRule(kind) || rule.Definition().StatusSubresource
}

// custom is Template for a kind with a script, or with no built-in rule.
func custom(template *unstructured.Unstructured, totals Totals) (status map[string]any, err error) {
	stored, _ := template.Object["status"].(map[string]any)
	script, scripted := totals.Rule.Script(interpreter.AggregateStatus)
	if definition := totals.Rule.Definition(); definition.CRD && !definition.StatusSubresource {
		return nil, fmt.Errorf("%s cannot be stored: give the CRD a status subresource", script)
	}
	// A bundled script only corrects the general rule's result.
	if !scripted || script.Bundled {
		if !slices.ContainsFunc(totals.Reports, func(r Report) bool { return r.Status != nil }) && !hasOurStatus(template) {
			return nil, nil
		}
		status = merge(stored, template.GetGeneration(), totals)
		template = template.DeepCopy()
		template.Object["status"] = status
	}
	if scripted {
		if status, err = totals.Rule.Aggregate(template, itemsOf(totals.Reports)); err != nil {
			return nil, err
		}
	}
	if len(status) == 0 && len(stored) == 0 || reflect.DeepEqual(status, stored) {
		return nil, nil
	}
	if status == nil {
		status = map[string]any{}
	}
	return status, nil
}

// hasOurStatus is false for a status that is only the CRD's default, or that someone else wrote.
func hasOurStatus(template *unstructured.Unstructured) bool {
	return slices.ContainsFunc(template.GetManagedFields(), func(entry metav1.ManagedFieldsEntry) bool {
		return entry.Manager == names.FieldManager && entry.Subresource == "status"
	})
}

// itemsOf rebuilds the binding's entries, including the statuses that did not fit in the binding.
func itemsOf(reports []Report) (items []workv1alpha2.AggregatedStatusItem) {
	for _, report := range reports {
		item := workv1alpha2.AggregatedStatusItem{
			ClusterName: report.Cluster, Applied: report.Unapplied == "", AppliedMessage: report.Unapplied, Health: report.Health,
		}
		if json.Valid(report.Status) {
			item.Status = &runtime.RawExtension{Raw: report.Status}
		}
		items = append(items, item)
	}
	return items
}

// Reports turns a binding's entries into current reports, so that a rule can be tried without a hub.
func Reports(items []workv1alpha2.AggregatedStatusItem) (reports []Report) {
	for _, item := range items {
		report := Report{Cluster: item.ClusterName, Target: true, Current: item.Applied, Health: item.Health, Unapplied: item.AppliedMessage}
		if !item.Applied && report.Unapplied == "" {
			report.Unapplied = names.WaitingForMember
		}
		if item.Status != nil {
			report.Status = interpreter.Unmarked(item.Status.Raw)
		}
		reports = append(reports, report)
	}
	return reports
}
