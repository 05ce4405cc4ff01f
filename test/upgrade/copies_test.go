//go:build upgrade

package upgrade

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/diff"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const bindingKind = "ResourceBinding"

// apiVersions has the kinds that the test reads. All but the binding are compared in the members.
var apiVersions = map[string]string{
	"Namespace": "v1", "Pod": "v1", "Service": "v1", "ConfigMap": "v1", "Secret": "v1", "ServiceAccount": "v1",
	"PersistentVolumeClaim": "v1", "ResourceQuota": "v1",
	"Deployment": "apps/v1", "ReplicaSet": "apps/v1", "StatefulSet": "apps/v1", "Job": "batch/v1", "HorizontalPodAutoscaler": "autoscaling/v2",
	bindingKind: "work.karmada.io/v1alpha2",
}

type ref struct{ member, kind, name string }

// Copies is what the members hold, Pods included, without status. An object that was made again has another UID, and one that
// was changed and changed back has another generation or another time in its managedFields.
type Copies map[ref]map[string]any

// Copies reads them.
func (f *Installation) Copies(ctx context.Context, g Gomega) Copies {
	copies := Copies{}
	for _, member := range members {
		for kind, apiVersion := range apiVersions {
			if kind == bindingKind {
				continue
			}
			list := &unstructured.UnstructuredList{}
			list.SetAPIVersion(apiVersion)
			list.SetKind(kind + "List")
			g.Expect(f.clusters[member].List(ctx, list, client.InNamespace(namespace))).To(Succeed())
			for _, u := range list.Items {
				delete(u.Object, "status")
				u.SetResourceVersion("")
				u.SetManagedFields(slices.DeleteFunc(u.GetManagedFields(), func(entry metav1.ManagedFieldsEntry) bool { return entry.Subresource == "status" }))
				if kind != "Namespace" || u.GetName() == namespace {
					copies[ref{member, kind, u.GetName()}] = u.Object
				}
			}
		}
	}
	return copies
}

// Changes describes each object that was added, removed or changed, other than those whose names have one of some prefixes.
func (before Copies) Changes(after Copies, except ...string) (changes []string) {
	for r := range sets.KeySet(before).Insert(slices.Collect(maps.Keys(after))...) {
		if slices.ContainsFunc(except, func(prefix string) bool { return strings.HasPrefix(r.name, prefix) }) {
			continue
		}
		what := fmt.Sprintf("%s %s in %s", r.kind, r.name, r.member)
		switch difference := diff.Diff(before[r], after[r]); {
		case before[r] == nil:
			changes = append(changes, what+" was created")
		case after[r] == nil:
			changes = append(changes, what+" was deleted")
		case difference != "":
			changes = append(changes, what+" was changed:\n"+difference)
		}
	}
	slices.Sort(changes)
	return changes
}
