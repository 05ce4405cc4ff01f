package whatif

import (
	"slices"
	"strconv"

	"k8s.io/apimachinery/pkg/types"

	"github.com/navarch-io/navarch/pkg/internal/bind"
	"github.com/navarch-io/navarch/pkg/internal/schedule"
)

// tieTrials is how many UIDs are tried. All would agree on a tie of two in one case of 2^23.
const tieTrials = 24

// tied reports whether the placement of a template that does not exist yet depends on its UID.
func (s *Simulation) tied(f *Fate) bool {
	if f.Binding == nil {
		return false
	}
	var first []schedule.Share
	for i := range tieTrials {
		trial := f.Binding.DeepCopy()
		trial.Spec.Resource.UID = types.UID(strconv.Itoa(i))
		bind.Place(trial, bind.SubjectOf(f.Template, f.Rule), s.World).Done(false)
		if i == 0 {
			first = trial.Spec.Clusters
		} else if !slices.Equal(first, trial.Spec.Clusters) {
			return true
		}
	}
	return false
}
