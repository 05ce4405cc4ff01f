package rollout

import (
	"fmt"
	"hash/fnv"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/navarch-io/navarch/pkg/internal/pipeline/render/override"
)

// Version changes with every edit of a template, and of the overrides that select it. It says nothing of
// the content, which may be a Secret's. It has a separate word for each of these objects, because a user may be unable to read some.
func Version(template metav1.Object, overrides []*override.Policy) string {
	words := []string{template.GetResourceVersion()}
	if generation := template.GetGeneration(); generation > 0 {
		words[0] = fmt.Sprint(generation, "-", digest(template.GetUID(), labels.Set(template.GetLabels())))
	}
	for _, policy := range overrides {
		words = append(words, digest(policy.UID, policy.Generation))
	}
	return strings.Join(words, " ")
}

// Covers reports whether a status is about this version of a template and of these overrides, and perhaps of others.
func Covers(status *Status, template metav1.Object, overrides []*override.Policy) bool {
	observed := strings.Fields(status.ObservedTemplate)
	return !slices.ContainsFunc(strings.Fields(Version(template, overrides)), func(word string) bool { return !slices.Contains(observed, word) })
}

func digest(values ...any) string {
	hash := fnv.New32a()
	fmt.Fprintln(hash, values...)
	return fmt.Sprintf("%08x", hash.Sum32())
}
