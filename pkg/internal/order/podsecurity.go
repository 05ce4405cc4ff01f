package order

import (
	"math"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/navarch-io/navarch/pkg/internal/interpret"
)

const (
	podSecurityPrefix = "pod-security.kubernetes.io/"
	// EnforceLabel is a Namespace's Pod Security level.
	EnforceLabel = podSecurityPrefix + "enforce"
)

// levels are from the most lenient. A Namespace with none has the member's default, which may be any.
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

// checksOf orders by the release whose checks are enforced, as later ones have more. The default is the latest.
func checksOf(labels map[string]string) int {
	minor, err := strconv.Atoi(strings.TrimPrefix(labels[EnforceLabel+"-version"], "v1."))
	if err != nil {
		return math.MaxInt
	}
	return minor
}

// MayMakePods is false only of kinds that running Pods may be waiting for. Any custom kind can have an operator.
func MayMakePods(kind schema.GroupKind) bool {
	return kind != interpret.Secret && kind != schema.GroupKind{Kind: "ConfigMap"}
}

// Secured reports whether a Namespace with the labels got may take workloads that were meant for the Pod Security labels wanted.
// Once delivery has done what it can, it is enough that no Pod gets in that wanted would refuse.
func Secured(wanted, got map[string]string, settled bool) bool {
	if settled {
		want := slices.Index(levels, wanted[EnforceLabel])
		return want <= slices.Index(levels, "privileged") || slices.Index(levels, got[EnforceLabel]) >= want && checksOf(got) >= checksOf(wanted)
	}
	for key, value := range wanted {
		if got[key] != value {
			return false
		}
	}
	return true
}
