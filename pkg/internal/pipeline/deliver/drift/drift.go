// Package drift decides what counts as an edit made in a member, how it is described, and how repairs back off when it keeps coming back.
package drift

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/kube/managedfields"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/claim"
)

const (
	// maxNamed is how many fields a message names.
	maxNamed = 5
	// maxPath bounds the length of one field's name.
	maxPath = 120
)

// ReportOnly reports whether edits of an object are reported and not repaired. The object's annotation overrides the Work's, which comes from the policy.
func ReportOnly(object, work metav1.Object) bool {
	return cmp.Or(object.GetAnnotations()[v1alpha1.OnDriftAnnotation], work.GetAnnotations()[v1alpha1.OnDriftAnnotation]) == v1alpha1.OnDriftReport
}

// HubUnchanged reports whether live was last applied from object, so that any difference was made in the member.
// delivered says that the Work's current generation has been applied.
func HubUnchanged(object, live *unstructured.Unstructured, delivered bool) bool {
	want, got := object.GetAnnotations(), live.GetAnnotations()
	if want[v1alpha1.ManifestHashAnnotation] != got[v1alpha1.ManifestHashAnnotation] {
		// `kubectl rollout undo` restores the old annotations too. Then the hash differs, but we no longer own it.
		hash := fieldpath.MakePathOrDie("metadata", "annotations", v1alpha1.ManifestHashAnnotation)
		return delivered && !managedfields.Ours(live.GetManagedFields()).Has(hash)
	}
	return want[v1alpha1.TolerationsAnnotation] == got[v1alpha1.TolerationsAnnotation] && want[v1alpha1.RetentionAnnotation] == got[v1alpha1.RetentionAnnotation] &&
		sameMembersPart(object, live)
}

// Drift is what has been done to one object in a member. It names fields and never holds their values, which may be secret.
type Drift struct {
	Object names.Ref
	// Edits is empty if the object was deleted.
	Edits []managedfields.Edit
	// Unmatched is a path that the object leaves to the member, although it has no such field. It may have been meant for an edited one.
	Unmatched string
}

// Of compares a member's object with what was applied to it. It is nil if they agree.
func Of(object, live *unstructured.Unstructured) *Drift {
	edits := slices.DeleteFunc(managedfields.Edits(object.Object, live.Object, live.GetManagedFields()), isMembersPart)
	if len(edits) == 0 {
		return nil
	}
	// Changes to Navarch's own labels and annotations are named only if nothing else has changed.
	if others := slices.DeleteFunc(slices.Clone(edits), isMark); len(others) > 0 {
		edits = others
	}
	return &Drift{Object: names.RefOf(object), Edits: edits, Unmatched: unmatchedPath(object)}
}

func isMark(edit managedfields.Edit) bool {
	key, found := strings.CutPrefix(edit.Path, ".metadata.annotations.")
	if !found {
		key = strings.TrimPrefix(edit.Path, ".metadata.labels.")
	}
	return claim.IsMark(key)
}

// String says who did what, such as `"kubectl-edit" changed .spec.replicas of Deployment shop/web`.
func (d *Drift) String() string {
	if len(d.Edits) == 0 {
		return "someone deleted " + d.Object.String()
	}
	var acts []string
	paths := map[string][]string{}
	for _, edit := range d.Edits[:min(len(d.Edits), maxNamed)] {
		act := actor(edit.Manager) + " changed"
		if edit.Removed {
			act = actor(edit.Manager) + " removed"
		}
		if paths[act] == nil {
			acts = append(acts, act)
		}
		paths[act] = append(paths[act], fmt.Sprintf("%.*s", maxPath, edit.Path))
	}
	for i, act := range acts {
		acts[i] = act + " " + strings.Join(paths[act], ", ")
	}
	text := strings.Join(acts, " and ")
	if more := len(d.Edits) - maxNamed; more > 0 {
		text += fmt.Sprintf(" and %d more", more)
	}
	text += " of " + d.Object.String()
	if d.Unmatched != "" {
		text += fmt.Sprintf(" (its %s has %.*q, which matches no field: check the spelling)", v1alpha1.MemberFieldsAnnotation, maxPath, d.Unmatched)
	}
	return text
}

func actor(manager string) string {
	if manager == "" {
		return "someone"
	}
	return fmt.Sprintf("%q", manager)
}

// FightMessage says that the drift keeps coming back, and what to do about it.
func (d *Drift) FightMessage() string {
	var managers []string
	remedy := "stop that, leave the field out of the template, or name it in the annotation " + v1alpha1.MemberFieldsAnnotation
	for _, edit := range d.Edits {
		if edit.Manager != "" && !slices.Contains(managers, actor(edit.Manager)) && len(managers) < maxNamed {
			managers = append(managers, actor(edit.Manager))
		}
		if edit.Path == ".spec.replicas" {
			remedy = "stop that, or label the template " + names.RetainReplicasLabel + "=true"
		}
	}
	if len(d.Edits) == 0 {
		remedy = "find it in the member's audit log, and stop it"
	}
	who := "something in the member keeps changing or deleting it"
	if len(managers) > 0 {
		who = "it is in a fight with the field manager " + strings.Join(managers, " and ")
	}
	return fmt.Sprintf("%s (%s), so it is repaired only every %.0f to %.0f s: %s", who, d, firstWait.Seconds(), longestWait.Seconds(), remedy)
}
