package order

import (
	clusterv1alpha1 "github.com/karmada-io/api/cluster/v1alpha1"
	workv1alpha1 "github.com/karmada-io/api/work/v1alpha1"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
)

// Withdrawal returns the recorded reason why a deleted Work's objects may be removed from the member. It is empty if there is none. cluster may be nil.
func Withdrawal(work *workv1alpha1.Work, cluster *clusterv1alpha1.Cluster) string {
	switch why := work.Annotations[v1alpha1.WithdrawAnnotation]; {
	case why == v1alpha1.WithdrawDeleted || why == v1alpha1.WithdrawDisposed:
		return why
	case why != "" || cluster != nil && Dismissed(cluster):
		return v1alpha1.WithdrawMoved
	}
	return ""
}

// Dismissed reports whether a member is being unjoined on purpose, so that all its Works may be withdrawn.
func Dismissed(cluster *clusterv1alpha1.Cluster) bool {
	return !cluster.DeletionTimestamp.IsZero() && cluster.Annotations[v1alpha1.UnjoinAnnotation]+cluster.Annotations[v1alpha1.WithdrawAnnotation] != ""
}
