package member

import (
	workv1alpha1 "github.com/karmada-io/api/work/v1alpha1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/kube/dynamiccache"
	"github.com/navarch-io/navarch/pkg/internal/kube/loop"
	"github.com/navarch-io/navarch/pkg/internal/kube/syncmap"
	"github.com/navarch-io/navarch/pkg/internal/node/toleration"
)

// DeliveryStore passes what the delivery controller has done to the controller that writes the status of Works.
type DeliveryStore struct {
	// Outcomes has the result of the last delivery, by Work name.
	Outcomes syncmap.Map[string, Outcome]
	// Deliveries counts the changed Works that wait to be applied in the member.
	Deliveries loop.Depth
	// deleted has the last state of each batch workload that was deleted in the member.
	deleted syncmap.Map[names.Ref, *dynamiccache.Object]
}

// Outcome is how delivering one generation of a Work went, as its Applied condition will say it.
type Outcome struct {
	UID             types.UID
	Generation      int64
	Applied         bool
	Reason, Message string
	// Waits is set if nothing has failed, and it goes on by itself once its turn comes or the member is resumed.
	Waits bool
	// Held is what a pause keeps from being written.
	Held []v1alpha1.HeldChange
	// Drifted is the Work's condition of that name, or nil.
	Drifted *metav1.Condition
}

// Of reports whether the outcome is that of work as it is now.
func (o Outcome) Of(work *workv1alpha1.Work) bool {
	return o.UID == work.UID && o.Generation == work.Generation
}

// TolerationStore is shared by the toleration controller and the controllers that deliver and report Works.
type TolerationStore struct {
	// Pending says, by Work name, which taint keeps its Pods Pending. The value is empty once no taint does.
	Pending syncmap.Map[string, string]
	// Offers has one entry, under the member's name. It changes whenever workloads may need other tolerations.
	Offers syncmap.Map[string, []Offer]
	// Tolerated has what the TolerationPolicies did to each workload.
	Tolerated syncmap.Map[names.Ref, toleration.Result]
}

// Offer is one TolerationPolicy, and what it adds in this member at present.
type Offer struct {
	Spec v1alpha1.TolerationSpec
	Due  []corev1.Toleration
}

// NoteTolerated records what policies did to a workload. Those that no policy has touched take no room.
func (s *TolerationStore) NoteTolerated(ref names.Ref, result toleration.Result) {
	if _, known := s.Tolerated.Get(ref); known || len(result.Applied)+len(result.Skipped) > 0 {
		s.Tolerated.Set(ref, result)
	}
}

// PauseStore passes the writes that a pause prevents to the controller that reports them. Those of Works are in Outcome.Held.
type PauseStore struct {
	// Held has them under HeldNodes, and under the key of each of the member's own workloads.
	Held syncmap.Map[string, []v1alpha1.HeldChange]
}

// HeldNodes is the key in PauseStore.Held of the changes to Nodes.
const HeldNodes = "nodes"
