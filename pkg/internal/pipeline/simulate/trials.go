package simulate

import (
	"slices"
	"strconv"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/place"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/place/scheduler"
)

// tieTrials is how many UIDs are tried. The chance that all of them break a two-way tie alike is 1 in 2^23.
const tieTrials = 24

// tied reports whether the placement of a template that does not exist yet depends on its UID.
func (s *Simulation) tied(f *Result) bool {
	if f.Binding == nil {
		return false
	}
	var first []scheduler.Share
	for i := range tieTrials {
		trial := f.Binding.DeepCopy()
		trial.Spec.Resource.UID = types.UID(strconv.Itoa(i))
		place.Place(trial, f.Subject(), s.World).Done(false)
		if i == 0 {
			first = trial.Spec.Clusters
		} else if !slices.Equal(first, trial.Spec.Clusters) {
			return true
		}
	}
	return false
}

// PassedOver says why each affinity group before the one in use would not fit now, up to the first that would.
// The scheduler looks back at those only for failback. Call it before Place.
func (s *Simulation) PassedOver(f *Result) []scheduler.GroupFailure {
	if f.Binding == nil || f.Binding.Spec.Placement == nil || len(f.Binding.Spec.Placement.ClusterAffinities) == 0 {
		return nil
	}
	trial := f.Binding.DeepCopy()
	trial.Spec.RescheduleTriggeredAt = new(metav1.NewTime(s.World.Now))
	names.Annotate(trial, v1alpha1.RescheduledAnnotation, "")
	outcome := place.Place(trial, f.Subject(), s.World)
	outcome.Done(false)
	if outcome.Blind {
		return nil
	}
	if outcome.Fits {
		message := "would fit now: a WorkloadRebalancer moves it back"
		if after := f.Binding.Annotations[v1alpha1.FailbackAfterAnnotation]; after != "" && !f.Rule.IsBatch() {
			message = "would fit now, and gets it back once its members have been healthy for " + after
		}
		return append(outcome.Failed, scheduler.GroupFailure{Affinity: outcome.Affinity, Message: message})
	}
	return outcome.Failed
}
