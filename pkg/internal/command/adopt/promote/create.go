package promote

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/command"
	"github.com/navarch-io/navarch/pkg/internal/hub"
	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/interpreter"
	"github.com/navarch-io/navarch/pkg/internal/kube/printer"
)

// create may be interrupted and repeated. The workload comes last, so nothing is delivered until all else is there.
func (p *promotion) create(ctx context.Context, out io.Writer) error {
	for _, object := range p.objects {
		ref := names.RefOf(object)
		if ref == p.ref {
			// A claim is permanent. If the manager had not seen this policy yet, a broader policy would claim the workload.
			if err := p.await(ctx, p.policySeen); err != nil {
				return err
			}
		}
		// Validation is strict, because a field that an older hub dropped would then be removed from the member's object too.
		if err := p.hub.Create(ctx, object, client.FieldOwner("navarch-promote"), client.FieldValidation(metav1.FieldValidationStrict)); err != nil {
			return fmt.Errorf("creating %s on the hub: %s; fix that, and run the command again", ref, interpreter.Redact(p.hub.Explain(err).Error(), object))
		}
		fmt.Fprintln(out, "Created", ref)
	}
	if err := p.await(ctx, p.adopted); err != nil {
		return err
	}
	fmt.Fprintf(out, "%s in %s is now managed by the hub. From now on, edit it on the hub.\n", p.ref, p.from)
	return nil
}

// await polls check, which says what is still missing, until that is empty.
func (p *promotion) await(ctx context.Context, check func(context.Context) (string, error)) error {
	var lacking string
	err := wait.PollUntilContextTimeout(ctx, 200*time.Millisecond, p.wait, true, func(context.Context) (done bool, err error) {
		lacking, err = check(ctx)
		return lacking == "", err
	})
	switch {
	case ctx.Err() != nil:
		return errors.New("interrupted: run it again to finish")
	case wait.Interrupted(err):
		return fmt.Errorf("after %s, %s; run the command again to keep waiting", p.wait, printer.Plain(lacking))
	}
	return err
}

func (p *promotion) policySeen(ctx context.Context) (string, error) {
	policy, err := hub.GetPolicy(ctx, p.hub, p.policyKey())
	if policy == nil || !command.PolicySeen(policy) {
		return "no manager has processed the policy: see `navarch doctor`", err
	}
	return "", nil
}

func (p *promotion) adopted(ctx context.Context) (string, error) {
	found, err := p.find(ctx, p.ref)
	if err != nil || len(found) > 0 && found[0].GetAnnotations()[v1alpha1.HubAnnotation] == p.identity.ID {
		return "", err
	}
	lacking := fmt.Sprintf("the hub has not taken %s over", p.ref)
	if binding, _, _ := hub.FindBinding(ctx, p.hub, p.ref); binding != nil {
		for _, item := range binding.Status.AggregatedStatus {
			if item.ClusterName == p.from && item.AppliedMessage != "" {
				lacking += " (" + item.AppliedMessage + ")"
			}
		}
	}
	return lacking + ": see `navarch status`", nil
}
