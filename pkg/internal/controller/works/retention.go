package works

import (
	"bytes"
	"context"
	"time"

	workv1alpha1 "github.com/karmada-io/api/work/v1alpha1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/navarch-io/navarch/pkg/internal/interpret"
	"github.com/navarch-io/navarch/pkg/internal/names"
	"github.com/navarch-io/navarch/pkg/internal/render"
)

// awaitRetention holds a Work back while its template has lost the label for an autoscaler that it still has, as it does
// by `kubectl replace`. A manifest without the label would reset the member's replicas to its share.
func (b *batch) awaitRetention(ctx context.Context, stored *workv1alpha1.Work, made render.Copy) error {
	manifests := stored.Spec.Workload.Manifests
	if interpret.Label(b.template, names.RetainReplicasLabel) != "" || interpret.Label(made.Manifest, names.RetainReplicasLabel) != "" ||
		len(manifests) != 1 || !bytes.Contains(manifests[0].Raw, []byte(names.RetainReplicasLabel)) {
		return nil
	}
	if autoscaled, err := b.Autoscaled(ctx, b.ref); !autoscaled {
		return err
	}
	// The label's return queues the binding, but the autoscaler's going does not.
	b.queue.EnqueueAfter(time.Second, client.ObjectKeyFromObject(b.binding))
	return waiting("waiting for its template to be labelled " + names.RetainReplicasLabel + " again, for its autoscaler")
}
