package deliver

import (
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/events"
	"github.com/navarch-io/navarch/pkg/internal/fields"
	"github.com/navarch-io/navarch/pkg/internal/names"
	"github.com/navarch-io/navarch/pkg/internal/render"
)

// maxFields is how many are named of an object that differs.
const maxFields = 5

// held is a write that was due while the member is paused.
type held v1alpha1.HeldChange

func (h held) Error() string {
	return fmt.Sprintf("the member is paused, and resuming it will %s %s", h.Action, h.Object)
}

func hold(action string, ref names.Ref, detail string) error {
	return held{Action: action, Object: ref.String(), Detail: events.Clip(detail)}
}

// difference names the fields that applying object would change.
func difference(object, live *unstructured.Unstructured) string {
	unmarked := object.DeepCopy()
	render.Release(unmarked)
	paths := fields.Differing(unmarked.Object, live.Object)
	switch {
	case len(paths) == 0:
		return "only Navarch's marks, and any fields that the manifest has lost"
	case len(paths) > maxFields:
		return fmt.Sprintf("%s and %d more", strings.Join(paths[:maxFields], ", "), len(paths)-maxFields)
	}
	return strings.Join(paths, ", ")
}
