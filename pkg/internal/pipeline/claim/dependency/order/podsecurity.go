package order

import (
	"math"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/navarch-io/navarch/pkg/internal/interpreter"
)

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
