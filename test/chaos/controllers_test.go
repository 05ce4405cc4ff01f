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
	// podStart is how long a change takes to become healthy. It is long enough to expose code that does not wait for health.
	podStart = 700 * time.Millisecond
	// brokenImage begins the images whose Pods never turn ready.
	brokenImage = "broken:"
)

// runControllers does for a bare member's Deployments, Jobs and claims what its controllers and Nodes would.
func runControllers(ctx context.Context, member *Member, checker *Checker) {
	changed := map[int64]time.Time{}
	for ; ctx.Err() == nil; pass(ctx, 100*time.Millisecond) {
		for r, f := range checker.Now() {
			if r.cluster != member.Name || f.life == "" {
				continue
			}
			if changed[f.revision].IsZero() {
				changed[f.revision] = time.Now()
			}
			// A failure is a conflict or an outage, and the next round tries again.
			switch age := time.Since(changed[f.revision]); r.kind {
			case deploymentKind:
				_ = member.runDeployment(ctx, r, f, age)
			case jobKind:
				_ = member.runJob(ctx, r, f, age)
			case claimKind:
				_ = member.runClaim(ctx, r, f)
			}
		}
	}
}

func (c *retryingCluster) runDeployment(ctx context.Context, r ref, d *fact, age time.Duration) error {
	ready := d.replicas
	if strings.HasPrefix(d.content, brokenImage) {
		ready = 0
	}
	switch missing := ready - d.status.ReadyReplicas; {
	case d.status.ObservedGeneration == 0:
		ready = 0
	case age < podStart || d.status.ObservedGeneration == d.generation && missing == 0:
		return nil
	case missing > 5 && d.status.ObservedGeneration != d.generation:
		// Many Pods do not turn ready at one moment.
		ready -= missing / 2
	}
	return c.setStatus(ctx, r, d, ready)
}

// runClaim binds a claim, and lets one that is deleted go.
func (c *retryingCluster) runClaim(ctx context.Context, r ref, f *fact) error {
	claim := &corev1.PersistentVolumeClaim{ObjectMeta: r.meta()}
	switch {
	case f.deleting:
		return c.Patch(ctx, claim, f.patch(`"finalizers": null`, `"spec": {}`))
	case f.bound:
		return nil
	}
	if err := c.Patch(ctx, claim, f.patch(`"annotations": {"pv.kubernetes.io/bind-completed": "yes"}`, `"spec": {"volumeName": "`+r.name+`"}`)); err != nil {
		return err
	}
	claim.Status.Phase = corev1.ClaimBound
	return c.Status().Update(ctx, claim)
}

func (r ref) meta() metav1.ObjectMeta { return metav1.ObjectMeta{Namespace: r.namespace, Name: r.name} }

// patch is a merge patch of the metadata and of the rest, which fails if the object has changed since.
func (f *fact) patch(metadata, rest string) client.Patch {
	if metadata != "" {
		metadata += ","
	}
	return client.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{"metadata": {%s "resourceVersion": "%d"}, %s}`, metadata, f.revision, rest))
}

func (c *retryingCluster) setStatus(ctx context.Context, r ref, d *fact, ready int32) error {
	available, progress := corev1.ConditionTrue, "NewReplicaSetAvailable"
	if ready < d.replicas {
		available, progress = corev1.ConditionFalse, "ReplicaSetUpdated"
	}
	status := fmt.Sprintf(`"status": {"observedGeneration": %d,
		"replicas": %[2]d, "updatedReplicas": %[2]d, "readyReplicas": %[3]d, "availableReplicas": %[3]d, "unavailableReplicas": %d,
		"conditions": [{"type": "Available", "status": %q}, {"type": "Progressing", "status": "True", "reason": %q}]}`,
		d.generation, d.replicas, ready, d.replicas-ready, available, progress)
	return c.Status().Patch(ctx, &appsv1.Deployment{ObjectMeta: r.meta()}, d.patch("", status))
}
