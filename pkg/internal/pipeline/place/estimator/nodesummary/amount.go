package nodesummary

import (
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

// MaxAmount is above any real amount, and low enough that adding a few does not overflow.
const MaxAmount = 1 << 60

// Amount is a quantity as kube-scheduler counts it: CPU in thousandths and all else in whole units, rounded up.
// name may have a quota's prefix.
func Amount(name corev1.ResourceName, quantity resource.Quantity) int64 {
	switch size := quantity.AsApproximateFloat64(); {
	case size <= 0:
		return 0
	case isCPU(name) && size < MaxAmount/1000:
		return quantity.MilliValue()
	case !isCPU(name) && size < MaxAmount:
		return quantity.Value()
	}
	return MaxAmount
}

// Quantity undoes Amount.
func Quantity(name corev1.ResourceName, amount int64) resource.Quantity {
	switch {
	case isCPU(name):
		return *resource.NewMilliQuantity(amount, resource.DecimalSI)
	case name == corev1.ResourceMemory || name == corev1.ResourceEphemeralStorage || strings.HasPrefix(string(name), corev1.ResourceHugePagesPrefix):
		return *resource.NewQuantity(amount, resource.BinarySI)
	}
	return *resource.NewQuantity(amount, resource.DecimalSI)
}

func isCPU(name corev1.ResourceName) bool {
	return name == corev1.ResourceCPU || name == corev1.ResourceRequestsCPU || name == corev1.ResourceLimitsCPU
}
