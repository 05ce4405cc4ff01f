package doctor

import (
	"context"
	"fmt"
	"time"

	policyv1alpha1 "github.com/karmada-io/api/policy/v1alpha1"
	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/command"
)

// probePrefix starts the name of the policy that probe creates.
const probePrefix = "navarch-doctor-"

func (e *examiner) checkManager(ctx context.Context, c *check) error {
	var lease coordinationv1.Lease
	if err := e.hub.Get(ctx, client.ObjectKey{Namespace: v1alpha1.SystemNamespace, Name: "navarch-manager"}, &lease); client.IgnoreNotFound(err) != nil {
		return err
	}
	if command.LeaseHeld(&lease, time.Now()) {
		c.Summary = *lease.Spec.HolderIdentity + " holds the Lease"
		return nil
	}
	switch err := e.probe(ctx); {
	case err == nil:
		c.Summary = "a manager answers, but holds no Lease"
	case wait.Interrupted(err) && ctx.Err() == nil:
		message := fmt.Sprintf("no manager holds the Lease, and none answered within %s, so nothing is delivered and no status is reported", e.wait)
		c.add(failure, "navarch-manager", message, "Start it. To see why it stops, run `kubectl logs deployment/navarch-manager` on the host cluster.")
	default:
		return err
	}
	return nil
}

// probe creates a policy and waits for a manager to give it an ID. With --leader-elect=false, a manager shows no other activity in a
// settled fleet. The policy is harmless, because nothing in its namespace is ever propagated.
func (e *examiner) probe(ctx context.Context) error {
	policy := &policyv1alpha1.PropagationPolicy{
		ObjectMeta: metav1.ObjectMeta{Namespace: v1alpha1.SystemNamespace, GenerateName: probePrefix},
		Spec:       policyv1alpha1.PropagationSpec{ResourceSelectors: []policyv1alpha1.ResourceSelector{{APIVersion: "v1", Kind: "ConfigMap", Name: "none"}}},
	}
	if err := e.hub.Create(ctx, policy); err != nil {
		return err
	}
	// One that is left behind is reported by a later run.
	defer func() { _ = e.hub.Delete(context.WithoutCancel(ctx), policy) }()
	return wait.PollUntilContextTimeout(ctx, 100*time.Millisecond, e.wait, false, func(context.Context) (bool, error) {
		err := e.hub.Get(ctx, client.ObjectKeyFromObject(policy), policy)
		return command.PolicySeen(policy), err
	})
}
