package view

import (
	"fmt"
	"slices"
	"strings"

	clusterv1alpha1 "github.com/karmada-io/api/cluster/v1alpha1"
	policyv1alpha1 "github.com/karmada-io/api/policy/v1alpha1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/kube/events"
)

// CorrectMemberName is the next step for a policy that names an unknown member.
const CorrectMemberName = "correct or remove the name, or join that member; `kubectl get clusters` lists the members"

// IsPolicy reports whether a kind is one of the hub's policies.
func IsPolicy(kind schema.GroupKind) bool {
	return (kind.Group == policyv1alpha1.GroupName || kind.Group == v1alpha1.Group) && strings.HasSuffix(kind.Kind, "Policy")
}

// UnknownMembers says which names in a policy of any kind are not those of members. It is empty if there are none.
func UnknownMembers(policy *unstructured.Unstructured, clusters []clusterv1alpha1.Cluster) string {
	named := sets.New[string]()
	addMemberNames(policy.Object["spec"], named)
	for i := range clusters {
		named.Delete(clusters[i].Name)
	}
	switch unknown := sets.List(named); len(unknown) {
	case 0:
		return ""
	case 1:
		return events.Clip(fmt.Sprintf("it names %q, which is not a member", unknown[0]))
	default:
		return events.Clip(fmt.Sprintf("it names %q, which are not members", unknown))
	}
}

// addMemberNames searches a policy's spec. Every kind chooses members with the same two fields, but each has them in other places.
func addMemberNames(value any, into sets.Set[string]) {
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			addMemberNames(item, into)
		}
	case map[string]any:
		for key, item := range value {
			// Overriders hold the user's own data, which may have the same keys.
			if key == "overriders" {
				continue
			}
			if slices.Contains([]string{"clusterNames", "exclude"}, key) {
				listed, _, _ := unstructured.NestedStringSlice(value, key)
				into.Insert(listed...)
			}
			addMemberNames(item, into)
		}
	}
}
