package order

import (
	clusterv1alpha1 "github.com/karmada-io/api/cluster/v1alpha1"
	workv1alpha1 "github.com/karmada-io/api/work/v1alpha1"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
)

// AwaitedAnnotation is "true" on a deleted Work whose name a new one needs.
const AwaitedAnnotation = "navarch.io/awaited"

// Awaited reports whether something waits for a deleted Work to go. If so it goes as soon as it is empty, even in a burst.
func Awaited(work *workv1alpha1.Work, cluster *clusterv1alpha1.Cluster) bool {
	for _, plea := range []string{AwaitedAnnotation, v1alpha1.RemoveNowAnnotation, v1alpha1.PurgeAnnotation} {
		if work.Annotations[plea] == "true" {
			return true
		}
	}
	return !cluster.DeletionTimestamp.IsZero()
}
