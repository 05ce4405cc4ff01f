package volume

import (
	"bytes"
	"slices"
	"strconv"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/interpreter"
)

// Use is how a workload finds its claims in a member.
type Use struct {
	// Mounted are the claims that it names.
	Mounted []string
	// prefixes begin the names of the claims that the member makes for its Pods, which end in an ordinal.
	prefixes []string
	uid      types.UID
}

// MayUse reports at little cost whether an object, given as JSON, may have claims. An operator may make some for any custom resource.
func MayUse(ref names.Ref, manifest []byte) bool {
	custom := strings.Contains(ref.Group, ".") && !strings.HasSuffix(ref.Group, ".k8s.io")
	mentions := func(text string) bool { return bytes.Contains(manifest, []byte(text)) }
	return ref.Namespace != "" && !Stores(ref.GroupKind()) && (custom || mentions("Claim") || mentions(v1alpha1.CompressedField))
}

// UseOf reads a workload by the rule of its kind.
func UseOf(workload *unstructured.Unstructured, rule interpreter.Rule) (Use, error) {
	use := Use{uid: workload.GetUID()}
	dependencies, err := rule.Dependencies(workload)
	for _, dependency := range dependencies {
		if dependency.APIVersion == "v1" && dependency.Kind == interpreter.PersistentVolumeClaim.Kind && dependency.Name != "" {
			use.Mounted = append(use.Mounted, dependency.Name)
		}
	}
	field, _, _ := unstructured.NestedFieldNoCopy(workload.Object, "spec", "volumeClaimTemplates")
	templates, _ := field.([]any)
	for _, template := range templates {
		if content, ok := template.(map[string]any); ok {
			name, _, _ := unstructured.NestedString(content, "metadata", "name")
			use.prefixes = append(use.prefixes, name+"-"+workload.GetName()+"-")
		}
	}
	return use, err
}

// Declared reports whether the workload's own spec shows that it has claims.
func (u Use) Declared() bool { return len(u.Mounted)+len(u.prefixes) > 0 }

// Own reports whether the member made a claim for the workload: from one of its claim templates, or with the workload as its owner.
func (u Use) Own(claim metav1.Object) bool {
	return slices.ContainsFunc(claim.GetOwnerReferences(), func(owner metav1.OwnerReference) bool { return owner.UID == u.uid }) ||
		slices.ContainsFunc(u.prefixes, func(prefix string) bool {
			ordinal, found := strings.CutPrefix(claim.GetName(), prefix)
			_, err := strconv.ParseUint(ordinal, 10, 32)
			return found && err == nil
		})
}

// DeletesOwn reports whether a workload has the member delete its claims along with it, as a StatefulSet can.
func DeletesOwn(workload *unstructured.Unstructured) bool { return deletes(workload, "whenDeleted") }

// DeletesScaled reports whether a workload has the member delete the claims of the Pods that scaling removes.
func DeletesScaled(workload *unstructured.Unstructured) bool { return deletes(workload, "whenScaled") }

func deletes(workload *unstructured.Unstructured, when string) bool {
	policy, _, _ := unstructured.NestedString(workload.Object, "spec", "persistentVolumeClaimRetentionPolicy", when)
	return policy == "Delete"
}
