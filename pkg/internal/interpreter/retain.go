package interpreter

import (
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/kube/managedfields"
)

func retainReplicas(desired, live *unstructured.Unstructured, path ...string) {
	if live == nil || Label(desired, names.RetainReplicasLabel) != "true" {
		return
	}
	// A move between members sets the count once. An object that is only now being adopted keeps its own count.
	handover := Annotation(desired, v1alpha1.SetReplicasAnnotation)
	if handover != "" && handover != Annotation(live, v1alpha1.SetReplicasAnnotation) && Label(live, names.ManagedLabel) == "true" {
		return
	}
	if count := at[any](live.Object, path...); count != nil {
		put(desired.Object, count, path...)
	}
}

func retainByKind(desired, live *unstructured.Unstructured) {
	if kindOf(desired) == ServiceAccount {
		retainPullSecrets(desired, live)
	}
	if live == nil {
		return
	}
	keep := func(path ...string) {
		if field := at[any](live.Object, path...); field != nil {
			put(desired.Object, field, path...)
		}
	}
	// Leaving out a field that we own would reset it, and these fields are immutable. We can come to own them through adoption.
	keepIfOurs := func(specKeys ...string) {
		ours := managedfields.Ours(live.GetManagedFields())
		for _, key := range specKeys {
			if at[any](desired.Object, "spec", key) == nil && ours.Has(fieldpath.MakePathOrDie("spec", key)) {
				keep("spec", key)
			}
		}
	}

	switch kindOf(desired) {
	case Job:
		// A new share cannot change the completions of a Job that has begun.
		if !Indexed(desired) {
			keep("spec", "completions")
		}
	case Service:
		// Argo Rollouts steers traffic with this key, and a selector can only be applied whole.
		if at[any](desired.Object, "spec", "selector") != nil {
			keep("spec", "selector", "rollouts-pod-template-hash")
		}
		// A dual-stack member adds the second family, and refuses to drop it while the policy asks for both.
		wanted, has := at[[]any](desired.Object, "spec", "ipFamilies"), at[[]any](live.Object, "spec", "ipFamilies")
		if len(wanted) == 1 && len(has) == 2 && wanted[0] == has[0] && at[string](desired.Object, "spec", "ipFamilyPolicy") != "SingleStack" {
			keep("spec", "ipFamilies")
		}
	case PersistentVolumeClaim:
		keepIfOurs("volumeName", "storageClassName")
	case PersistentVolume:
		if at[string](live.Object, "spec", "claimRef", "uid") == "" {
			return
		}
		ours := managedfields.Ours(live.GetManagedFields())
		for key := range at[map[string]any](live.Object, "spec", "claimRef") {
			if at[any](desired.Object, "spec", "claimRef", key) != nil || ours.Has(fieldpath.MakePathOrDie("spec", "claimRef", key)) {
				keep("spec", "claimRef", key)
			}
		}
	case Pod:
		keepIfOurs("nodeName", "tolerations")
		keep("spec", "serviceAccountName")
		// A scheduling gate that the member has removed cannot be added again.
		keepItems(at[map[string]any](desired.Object, "spec"), "schedulingGates", func(name string) bool {
			return slices.ContainsFunc(items(live.Object, "spec", "schedulingGates"), func(gate map[string]any) bool { return gate["name"] == name })
		})
		// Admission appends to this atomic list, and a Pod may not lose an entry.
		if wanted := at[[]any](desired.Object, "spec", "tolerations"); wanted != nil {
			put(desired.Object, union(at[[]any](live.Object, "spec", "tolerations"), wanted), "spec", "tolerations")
		}
	}
}

// retainPullSecrets merges an atomic list. An annotation records which entries came from the hub, so that they can be removed later.
func retainPullSecrets(desired, live *unstructured.Unstructured) {
	var wanted []string
	for _, secret := range items(desired.Object, "imagePullSecrets") {
		wanted = append(wanted, at[string](secret, "name"))
	}
	var note string
	var noted bool
	merged := []any{}
	if live != nil {
		note, noted = live.GetAnnotations()[v1alpha1.PullSecretsAnnotation]
		before := strings.Split(note, ",")
		// The hub's entries take the places that they had, in the hub's present order.
		next := items(desired.Object, "imagePullSecrets")
		for _, secret := range items(live.Object, "imagePullSecrets") {
			switch name := at[string](secret, "name"); {
			case slices.Contains(wanted, name) && len(next) > 0:
				merged, next = append(merged, next[0]), next[1:]
			case !slices.Contains(before, name):
				merged = append(merged, secret)
			}
		}
	}
	if len(wanted) == 0 && !noted {
		return
	}
	put(desired.Object, union(merged, at[[]any](desired.Object, "imagePullSecrets")), "imagePullSecrets")
	// The annotation stays for as long as we own the list, even with no names in it, because leaving the list out would clear it.
	put(desired.Object, strings.Join(wanted, ","), "metadata", "annotations", v1alpha1.PullSecretsAnnotation)
}

func union(first, second []any) []any {
	all := slices.Clone(first)
	for _, item := range second {
		if !slices.ContainsFunc(first, func(other any) bool { return reflect.DeepEqual(item, other) }) {
			all = append(all, item)
		}
	}
	return all
}
