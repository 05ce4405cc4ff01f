package order

import (
	"math"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/navarch-io/navarch/pkg/internal/interpreter"
)

// Unfinished says what a healthy object still has to do before its dependents may be applied, such as "to be established". It is empty if nothing is left.
func Unfinished(kind schema.GroupKind, status map[string]any) string {
	count := func(key string) int64 {
		n, _, _ := unstructured.NestedInt64(status, key)
		return n
	}
	switch {
	// The old version's Pods count as available, so the Deployment looks healthy even if the new Pods never start.
	case kind == interpreter.Deployment && count("replicas") > count("updatedReplicas"):
		return "to finish its rollout"
	case kind == interpreter.CRD && !conditionIsTrue(status, "Established"):
		return "to be established"
	}
	return ""
}

// Incomplete is the same as Unfinished, for a batch workload.
func Incomplete(phase interpreter.Phase) string {
	switch phase {
	case interpreter.Failed:
		return "to complete, but it has failed"
	case interpreter.Pending, interpreter.Running:
		return "to complete"
	}
	return ""
}

func conditionIsTrue(status map[string]any, conditionType string) bool {
	conditions, _ := status["conditions"].([]any)
	for _, item := range conditions {
		if condition, _ := item.(map[string]any); condition["type"] == conditionType {
			return condition["status"] == "True"
		}
	}
	return false
}

const (
	podSecurityPrefix = "pod-security.kubernetes.io/"
	// EnforceLabel holds a Namespace's Pod Security level.
	EnforceLabel = podSecurityPrefix + "enforce"
)

// levels starts with the most lenient. A Namespace with no level has the member's default, which is unknown, and so ranks lowest.
var levels = []string{"", "privileged", "baseline", "restricted"}

// PodSecurity picks a Namespace's Pod Security labels. It is nil if there are none.
func PodSecurity(labels map[string]string) (picked map[string]string) {
	for key, value := range labels {
		if strings.HasPrefix(key, podSecurityPrefix) {
			if picked == nil {
				picked = map[string]string{}
			}
			picked[key] = value
		}
	}
	return picked
}

// enforcedMinor is the Kubernetes minor version whose checks are enforced. Later versions have more checks, and the default is the latest.
func enforcedMinor(labels map[string]string) int {
	minor, err := strconv.Atoi(strings.TrimPrefix(labels[EnforceLabel+"-version"], "v1."))
	if err != nil {
		return math.MaxInt
	}
	return minor
}

// MayMakePods is false only for Secrets and ConfigMaps, which running Pods may be waiting for. Any other kind could have an operator that creates Pods.
func MayMakePods(kind schema.GroupKind) bool {
	return kind != interpreter.Secret && kind != schema.GroupKind{Kind: "ConfigMap"}
}

// Secured reports whether a Namespace with the labels got may receive workloads that are meant to run under the Pod Security labels wanted.
// The labels must match while the Namespace is being delivered. Once that has finished, it is enough that got is at least as strict.
func Secured(wanted, got map[string]string, finished bool) bool {
	if finished {
		want := slices.Index(levels, wanted[EnforceLabel])
		return want <= slices.Index(levels, "privileged") || slices.Index(levels, got[EnforceLabel]) >= want && enforcedMinor(got) >= enforcedMinor(wanted)
	}
	for key, value := range wanted {
		if got[key] != value {
			return false
		}
	}
	return true
}
