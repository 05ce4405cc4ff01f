//go:build chaos

package chaos

import (
	"context"
	"fmt"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const (
	// podStart is how long a change takes to turn healthy: long enough for whatever does not wait for that to show.
	podStart = 700 * time.Millisecond
	// brokenImage begins the images whose Pods never turn ready.
	brokenImage = "broken:"
)

// runPods writes the status of a bare member's Deployments, as its controllers and Nodes would.
func runPods(ctx context.Context, member *Member, checker *Checker) {
	changed := map[int64]time.Time{}
	for ; ctx.Err() == nil; pass(ctx, 100*time.Millisecond) {
		for r, d := range checker.Now() {
			if r.cluster != member.Name || r.kind != deploymentKind || d.life == "" {
				continue
			}
			ready := d.replicas
			if strings.HasPrefix(d.content, brokenImage) {
				ready = 0
			}
			if d.status.ObservedGeneration == d.generation && d.status.ReadyReplicas == ready {
				continue
			}
			if changed[d.revision].IsZero() {
				changed[d.revision] = time.Now()
			}
			if d.status.ObservedGeneration == 0 {
				ready = 0
			} else if time.Since(changed[d.revision]) < podStart {
				continue
			}
			// A failure is a conflict or an outage, and the next round sees to either.
			_ = member.setStatus(ctx, r, d, ready)
		}
	}
}

func (c *Cluster) setStatus(ctx context.Context, r ref, d *fact, ready int32) error {
	available, progress := corev1.ConditionTrue, "NewReplicaSetAvailable"
	if ready < d.replicas {
		available, progress = corev1.ConditionFalse, "ReplicaSetUpdated"
	}
	patch := fmt.Appendf(nil, `{"metadata": {"resourceVersion": "%d"}, "status": {"observedGeneration": %d,
		"replicas": %[3]d, "updatedReplicas": %[3]d, "readyReplicas": %[4]d, "availableReplicas": %[4]d, "unavailableReplicas": %d,
		"conditions": [{"type": "Available", "status": %q}, {"type": "Progressing", "status": "True", "reason": %q}]}}`,
		d.revision, d.generation, d.replicas, ready, d.replicas-ready, available, progress)
	return c.Status().Patch(ctx, &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: r.namespace, Name: r.name}}, client.RawPatch(types.MergePatchType, patch))
}
