package view

import (
	workv1alpha1 "github.com/karmada-io/api/work/v1alpha1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/hub/names"
)

// Drift says how a copy has been changed in its member.
type Drift struct {
	Reason  string `json:"reason"`
	Message string `json:"message"`
}

// driftIn returns the drift that the conditions of a binding or a Work report, or nil.
func driftIn(conditions []metav1.Condition) *Drift {
	condition := meta.FindStatusCondition(conditions, v1alpha1.ConditionDrifted)
	if condition == nil || condition.Status != metav1.ConditionTrue {
		return nil
	}
	return &Drift{Reason: condition.Reason, Message: condition.Message}
}

// AddDrift marks the copies whose Works report drift. ReadFleet does not do this itself,
// because only a caller that watches the Works can afford to read all of them.
func (r *Fleet) AddDrift(works []*workv1alpha1.Work) {
	type copyKey struct {
		binding client.ObjectKey
		member  string
	}
	drifts := map[copyKey]*Drift{}
	for _, work := range works {
		if drift := driftIn(work.Status.Conditions); drift != nil {
			binding, _ := names.BindingOf(work)
			member, _ := names.ClusterOf(work.Namespace)
			drifts[copyKey{binding, member}] = drift
		}
	}
	for _, object := range r.Bound {
		for i := range object.Binding.Members {
			c := &object.Binding.Members[i]
			c.Drift = drifts[copyKey{object.Binding.key, c.Name}]
		}
	}
}
