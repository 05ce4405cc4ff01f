package interpreter

import (
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// NoStatus explains the health of a custom resource that AwaitsStatus.
const NoStatus = "no controller has given it a status: check its operator, or give the kind an InterpretHealth script if it never gets a status"

// configuration lists kinds that have a status subresource which their operators, by default, do not write. nil is all of a group.
var configuration = map[string][]string{
	"networking.istio.io":   nil,
	"security.istio.io":     nil,
	"telemetry.istio.io":    nil,
	"extensions.istio.io":   nil,
	"monitoring.coreos.com": {"ServiceMonitor", "PodMonitor", "Probe", "ScrapeConfig", "PrometheusRule", "AlertmanagerConfig"},
}

// AwaitsStatus reports whether a custom resource has no status to judge its health by.
// It applies only to a kind with a status subresource, which is the caller's to check.
func (r Rule) AwaitsStatus(live *unstructured.Unstructured) bool {
	if kinds, listed := configuration[r.kind.Group]; listed && (kinds == nil || slices.Contains(kinds, r.kind.Kind)) {
		return false
	}
	return IsCustom(r.kind) && !r.has(InterpretHealth) && len(at[map[string]any](live.Object, "status")) == 0
}
