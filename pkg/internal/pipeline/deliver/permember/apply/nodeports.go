package apply

import (
	"context"
	"maps"
	"strconv"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/navarch-io/navarch/pkg/internal/pipeline/render"
)

// applyWithHubNodePorts applies an object. If it is a Service that is yet to get a node port, it asks for the hub's, so
// that one load balancer can serve all members. The member allocates its own for each port that it refuses.
func (o *objectApply) applyWithHubNodePorts(ctx context.Context, object *unstructured.Unstructured) error {
	for offered := render.HubNodePorts(o.work).LackingIn(object); len(offered) > 0; {
		trial := object.DeepCopy()
		offered.GiveTo(trial)
		_, err := o.kind.Apply(ctx, trial)
		// The server reports a health check's port that is taken as an internal error.
		if !apierrors.IsInvalid(err) && !apierrors.IsForbidden(err) && !apierrors.IsBadRequest(err) && !apierrors.IsInternalError(err) {
			return err
		}
		before := len(offered)
		maps.DeleteFunc(offered, func(_ string, port int64) bool { return strings.Contains(err.Error(), strconv.FormatInt(port, 10)) })
		if len(offered) < before {
			continue
		}
		// A passing fault must not cost the Service its ports for good, but an admission rule need not say which port it refuses.
		if apierrors.IsInternalError(err) {
			return err
		}
		break
	}
	_, err := o.kind.Apply(ctx, object)
	return err
}
