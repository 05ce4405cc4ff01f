package managedfields

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/navarch-io/navarch/pkg/internal/hub/names"
)

// Scaler is who has set an object's replicas.
type Scaler int

// The scalers.
const (
	// Author has edited or applied the object.
	Author Scaler = iota
	// ScaleCommand has used the scale subresource, as `kubectl scale` does.
	ScaleCommand
	// Autoscaler is the cluster's own, or Navarch as it adds up what those of the members have decided.
	Autoscaler
)

// ScalerOf says who set the present replicas.
func ScalerOf(entries []metav1.ManagedFieldsEntry) Scaler {
	replicas := fieldpath.MakePathOrDie("spec", "replicas")
	switch {
	case slices.ContainsFunc(entries, func(entry metav1.ManagedFieldsEntry) bool {
		return entry.Manager == "kube-controller-manager" && entry.Subresource == "scale" ||
			entry.Manager == names.FieldManager && entry.Operation == metav1.ManagedFieldsOperationUpdate && setOf(entry).Has(replicas)
	}):
		return Autoscaler
	case slices.ContainsFunc(entries, func(entry metav1.ManagedFieldsEntry) bool { return entry.Subresource == "scale" }):
		return ScaleCommand
	}
	return Author
}
