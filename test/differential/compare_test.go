//go:build differential

package differential

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/navarch-io/navarch/test/harness"
)

// "Differences from one cluster" in docs/concepts/delivery.md must list every difference that this test allows.
var (
	// ignored matches the paths that need not be in both objects.
	ignored = regexp.MustCompile(`^/(` + strings.Join([]string{
		`status(/.*)?`,
		`metadata/(uid|resourceVersion|generation|creationTimestamp|managedFields(/.*)?)`,
		`metadata/annotations/(kubectl.kubernetes.io/last-applied-configuration|deprecated.daemonset.template.generation)`,
		`metadata/(labels|annotations)(/([a-z]+\.)?(karmada|navarch)\.io/.*)?`,
		`spec/ttlSecondsAfterFinished`,
	}, "|") + `)$`)
	// admitted matches the paths in which the webhook may replace what an author has written.
	admitted = regexp.MustCompile(`/(schedulerName|spec/tier)$`)
	// allocated matches the paths that must be in both, with values that each cluster chooses.
	allocated = regexp.MustCompile(`/(clusterIP|clusterIPs/\d+|nodePort|healthCheckNodePort|controller-uid)$`)
)

// content has the values of an object, as JSON, by their paths. It is nil if the object does not exist.
type content map[string]string

func (s *sequence) read(ctx context.Context, cluster *harness.Cluster) content {
	object := s.object()
	err := cluster.Get(ctx, client.ObjectKeyFromObject(object), object)
	Expect(client.IgnoreNotFound(err)).To(Succeed())
	// These clusters run no controllers, so nothing takes the finalizer off a deleted claim.
	if err != nil || object.GetDeletionTimestamp() != nil {
		return nil
	}
	values := content{}
	values.add("", object.Object)
	maps.DeleteFunc(values, func(path, _ string) bool { return ignored.MatchString(path) })
	for path, value := range values {
		if written := value == `"None"` || value == fmt.Sprint(s.nodePort); allocated.MatchString(path) && !written {
			values[path] = "allocated"
		}
	}
	return values
}

func (c content) add(path string, value any) {
	before := len(c)
	switch value := value.(type) {
	case map[string]any:
		for key, field := range value {
			c.add(path+"/"+key, field)
		}
	case []any:
		for i, item := range value {
			c.add(fmt.Sprint(path, "/", i), item)
		}
	}
	if len(c) == before {
		text, err := json.Marshal(value)
		Expect(err).NotTo(HaveOccurred())
		c[path] = string(text)
	}
}

// differences describes where a member's copy differs from the control cluster's object. sameOnHub says that the last apply changed nothing there.
func differences(control, member content, sameOnHub bool) (found []string) {
	if (control == nil) != (member == nil) {
		return []string{fmt.Sprintf("it exists in the control cluster: %t; in the member: %t", control != nil, member != nil)}
	}
	for _, path := range slices.Sorted(maps.Keys(sets.KeySet(control).Union(sets.KeySet(member)))) {
		leftEmpty := control[path] == "" && member[path] == "[]"
		emptied := control[path] == "{}" && member[path] == "" && strings.HasSuffix(path, "/securityContext")
		if control[path] != member[path] && !leftEmpty && !emptied && (!sameOnHub || !admitted.MatchString(path)) {
			found = append(found, fmt.Sprintf("%s is %s, and should be %s", path, cmp.Or(member[path], "absent"), cmp.Or(control[path], "absent")))
		}
	}
	return found
}
