// Package aggregate adds up the members' reports: into a binding's status (binding.go), and into its template's status (template.go).
package aggregate

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	clusterv1alpha1 "github.com/karmada-io/api/cluster/v1alpha1"
	workv1alpha1 "github.com/karmada-io/api/work/v1alpha1"
	workv1alpha2 "github.com/karmada-io/api/work/v1alpha2"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/cluster/availability"
	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/interpreter"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/claim/volume"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/place/scheduler"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/render"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/render/rollout"
)

// maxStatusBytes bounds the total size of the members' statuses in a binding, so that the binding can always be stored.
const maxStatusBytes = 1 << 20

// Fleet is what is known of a binding's members. Each map is by member name.
type Fleet struct {
	Works    map[string]*workv1alpha1.Work
	Clusters map[string]*clusterv1alpha1.Cluster
	// Unwritten says why a Work could not be created or updated. It is nil until that has been tried since the manager started.
	Unwritten map[string]string
	// Rollout is nil unless the object is staged.
	Rollout *v1alpha1.StagedRolloutStatus
}

// Report is what one member contributes to the totals.
type Report struct {
	Cluster string
	// Target is false for a copy that is still there although its member is no longer in the placement.
	Target bool
	// Share is how many replicas the member is asked to run. Extra of those come from an override, and Extra is negative if that lowers the count.
	Share, Extra int32
	// Status is what the member runs now, as JSON. It is nil if the member has no such object, or cannot be reached.
	Status []byte
	// Unknown is set when the member cannot be reached, or its report is not trusted.
	Unknown bool
	// Current is set when Status is of an object that has the binding's current content and share.
	Current bool
	// Awaited is set while a report is expected at any moment.
	Awaited bool
	// Health and Unapplied are the health and the message in the member's entry.
	Health    workv1alpha2.ResourceHealth
	Unapplied string
	// source is the hash of the template that the member's Work was made from.
	source string
}

// Binding returns a binding's entries and the reports behind them, both sorted by member.
func Binding(binding *workv1alpha2.ResourceBinding, fleet Fleet) ([]workv1alpha2.AggregatedStatusItem, []Report) {
	members := map[string]Report{}
	for name, work := range fleet.Works {
		if work.DeletionTimestamp.IsZero() && fleet.Clusters[name] != nil && fleet.Clusters[name].DeletionTimestamp.IsZero() {
			members[name] = Report{Cluster: name}
		}
	}
	for _, target := range names.Targets(&binding.Spec) {
		members[target.Name] = Report{Cluster: target.Name, Target: true, Share: target.Replicas}
	}

	var items []workv1alpha2.AggregatedStatusItem
	var reports []Report
	bytesLeft := maxStatusBytes
	for _, name := range slices.Sorted(maps.Keys(members)) {
		report := members[name]
		if !report.Target && volume.Kept(fleet.Works[name]) {
			// A kept volume is listed, but is not part of the totals.
			items = append(items, workv1alpha2.AggregatedStatusItem{ClusterName: name, Health: workv1alpha2.ResourceUnknown, AppliedMessage: volume.KeptMessage})
			continue
		}
		item := entry(binding, fleet, &report)
		sanitize(names.TemplateOf(binding.Spec.Resource).GroupKind(), fleet.Clusters[name], &item, &report)
		report.Health, report.Unapplied = item.Health, item.AppliedMessage
		bytesLeft -= len(report.Status)
		if bytesLeft < 0 && item.Status != nil {
			item.Status = encode(interpreter.WithCause(nil, CauseOf(item)))
			item.AppliedMessage = strings.TrimPrefix(item.AppliedMessage+"; its status does not fit in the binding: read its Work", "; ")
		}
		if report.Extra != 0 {
			item.Status = withReplicas(item.Status, report.Share)
		}
		report.Status = interpreter.Unmarked(report.Status)
		items, reports = append(items, item), append(reports, report)
	}
	return items, reports
}

func entry(binding *workv1alpha2.ResourceBinding, fleet Fleet, report *Report) workv1alpha2.AggregatedStatusItem {
	item := workv1alpha2.AggregatedStatusItem{ClusterName: report.Cluster, Health: workv1alpha2.ResourceUnknown}
	work := fleet.Works[report.Cluster]
	if work != nil && !work.DeletionTimestamp.IsZero() {
		work = nil
	}
	if work != nil {
		report.source = work.Annotations[v1alpha1.TemplateHashAnnotation]
	}
	// The member's last report counts even if delivery has failed since.
	if work != nil && len(work.Status.ManifestStatuses) > 0 {
		observed := work.Status.ManifestStatuses[0]
		item.Status = observed.Status
		if item.Status != nil {
			report.Status = item.Status.Raw
		}
		if observed.Health != "" {
			item.Health = workv1alpha2.ResourceHealth(observed.Health)
		}
	}
	item.AppliedMessage = notApplied(binding, fleet, work, *report)
	item.Applied = item.AppliedMessage == ""
	// The override also counts while a change is on its way, so that the totals do not jump with each edit.
	if work != nil && report.Target {
		count := render.Replicas(work, report.Share)
		report.Share, report.Extra = count, count-report.Share
	}
	// A member that a rollout holds back counts as applied, so that a failover to it can finish. But it is not current.
	report.Current = item.Applied && !rollout.HeldBack(work)
	report.Awaited = Awaited(item)

	// A batch workload's result stays true when its member becomes unreachable.
	kind := names.TemplateOf(binding.Spec.Resource).GroupKind()
	if why := availability.Unreachable(fleet.Clusters[report.Cluster]); why != "" && !interpreter.FinishedStatus(kind, report.Status) {
		*report = report.Disregarded()
		return workv1alpha2.AggregatedStatusItem{ClusterName: report.Cluster, Health: workv1alpha2.ResourceUnknown, AppliedMessage: why}
	}
	return item
}

// notApplied says why a member does not have the binding's current content, or is empty if it does.
func notApplied(binding *workv1alpha2.ResourceBinding, fleet Fleet, work *workv1alpha1.Work, report Report) string {
	if why := fleet.Unwritten[report.Cluster]; why != "" {
		return why
	}
	// After a restart, the stored reason stays until the Works have been reconciled. A Work does not show that an override has failed.
	for _, stored := range binding.Status.AggregatedStatus {
		// These reasons are worked out anew from the Work and the Cluster.
		derived := Kept(stored) || Awaited(stored) || availability.SaysUnreachable(stored.AppliedMessage)
		if fleet.Unwritten == nil && stored.ClusterName == report.Cluster && !stored.Applied && stored.AppliedMessage != "" && !derived {
			return stored.AppliedMessage
		}
	}
	hash := cmp.Or(binding.Annotations[v1alpha1.TemplateHashAnnotation], report.source)
	// A Work that is marked for removal may be deleted at any moment, so it must not count as the replacement of another copy.
	withdrawn := work != nil && work.Annotations[v1alpha1.WithdrawAnnotation] != ""
	if work == nil || report.Target && (withdrawn || !render.Carries(work, hash, scheduler.Share{Replicas: report.Share})) {
		return names.WaitingForWork
	}
	applied := meta.FindStatusCondition(work.Status.Conditions, workv1alpha1.WorkApplied)
	switch {
	case applied == nil || applied.ObservedGeneration != work.Generation, applied.Reason == volume.ReasonKept, applied.Reason == volume.ReasonNothingKept:
		return names.WaitingForMember
	case applied.Status != metav1.ConditionTrue:
		return cmp.Or(applied.Message, "its Work is not applied")
	}
	return ""
}

// LacksStatus reports whether a member has a custom resource whose health is unknown because it has no status.
func LacksStatus(binding *workv1alpha2.ResourceBinding, item workv1alpha2.AggregatedStatusItem) bool {
	return item.Applied && item.Health == workv1alpha2.ResourceUnknown && item.Status == nil && interpreter.IsCustom(names.TemplateOf(binding.Spec.Resource).GroupKind())
}

// Awaited reports whether an entry is not applied only because a step of delivery has not happened yet.
func Awaited(item workv1alpha2.AggregatedStatusItem) bool {
	return item.AppliedMessage == names.WaitingForWork || item.AppliedMessage == names.WaitingForMember
}

// Kept reports whether an entry is that of a claim or volume which stays in its member only for its data.
func Kept(item workv1alpha2.AggregatedStatusItem) bool {
	return item.AppliedMessage == volume.KeptMessage
}

// FullyApplied returns a binding's FullyApplied condition.
func FullyApplied(binding *workv1alpha2.ResourceBinding, items []workv1alpha2.AggregatedStatusItem) metav1.Condition {
	condition := metav1.Condition{
		Type: workv1alpha2.FullyApplied, Status: metav1.ConditionFalse, Reason: "FullyAppliedFailed", ObservedGeneration: binding.Generation,
	}
	items = slices.DeleteFunc(slices.Clone(items), Kept)
	failed := slices.DeleteFunc(slices.Clone(items), func(item workv1alpha2.AggregatedStatusItem) bool { return item.Applied })
	targets := names.Targets(&binding.Spec)
	switch {
	case len(failed) > 0:
		condition.Message = fmt.Sprintf("not applied in %d of %d members; %s: %s", len(failed), len(items), failed[0].ClusterName, failed[0].AppliedMessage)
	case len(targets) == 0:
		condition.Message = "it is placed on no member"
	case len(items) != len(targets):
		condition.Message = "a member outside the placement still has a copy"
	default:
		condition.Status, condition.Reason, condition.Message = metav1.ConditionTrue, "FullyAppliedSuccess", "applied in every member"
	}
	return condition
}

// Pending returns a binding's TaintsTolerated condition, or nil if no reachable member has Pods that are Pending on a taint.
func Pending(fleet Fleet) *metav1.Condition {
	members, found := workConditions(fleet, v1alpha1.ConditionTaintsTolerated)
	if len(found) == 0 {
		return nil
	}
	if len(found) > 1 {
		found[0].Message += fmt.Sprintf("; Pods are Pending on a taint in %d more members", len(members)-1)
	}
	return &found[0]
}

// Drifted returns a binding's Drifted condition, or nil if no reachable member has drifted.
// It quotes the message of one member, preferring the first that is in a fight, and names the other members.
func Drifted(fleet Fleet) *metav1.Condition {
	members, found := workConditions(fleet, v1alpha1.ConditionDrifted)
	if len(found) == 0 {
		return nil
	}
	quoted := max(0, slices.IndexFunc(found, func(c metav1.Condition) bool { return c.Reason == v1alpha1.DriftFight }))
	if len(found) > 1 {
		found[quoted].Message += "; it has also drifted in " + strings.Join(slices.Delete(members, quoted, quoted+1), ", ")
	}
	return &found[quoted]
}

// workConditions returns the reachable members whose Work has a condition, in order, and their conditions with the member's name in the message.
func workConditions(fleet Fleet, conditionType string) (members []string, found []metav1.Condition) {
	for _, name := range slices.Sorted(maps.Keys(fleet.Works)) {
		work := fleet.Works[name]
		own := meta.FindStatusCondition(work.Status.Conditions, conditionType)
		if own != nil && work.DeletionTimestamp.IsZero() && availability.Unreachable(fleet.Clusters[name]) == "" {
			members = append(members, name)
			found = append(found, metav1.Condition{Type: own.Type, Status: own.Status, Reason: own.Reason, Message: "in " + name + ", " + own.Message})
		}
	}
	return members, found
}
