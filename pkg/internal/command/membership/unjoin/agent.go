package unjoin

import (
	"context"
	"errors"
	"fmt"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/cluster/agent/bootstrap"
	"github.com/navarch-io/navarch/pkg/internal/command"
)

// stopAgent revokes the rights of an agent that has not finished, even after an interrupt. It returns why, with the result added. It does
// not rely on the manager, which may not be running.
func (u *unjoining) stopAgent(ctx context.Context, why error) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 10*time.Second)
	defer cancel()
	marked := client.IgnoreNotFound(command.AnnotateCluster(ctx, u.hub, u.name, v1alpha1.AgentRevokedAnnotation, "true"))
	switch err := errors.Join(marked, bootstrap.Revoke(ctx, u.hub, u.name)); {
	case err != nil && marked == nil:
		return fmt.Errorf("%w\nThis command could not revoke the agent's rights (%s). The manager revokes them now, if it is running. Run this again to let the agent remove the remaining objects", why, err.Error())
	case err != nil:
		return fmt.Errorf("%w\nIts agent may still have rights (%s). The manager ends them within %s; to do so now, run this again as an administrator", why, err.Error(), bootstrap.Notice)
	}
	return fmt.Errorf("%w\nIts agent has lost its rights. To let it remove the remaining objects, run this again, with a longer --wait if necessary. To finish now and leave the member's objects as they are, add --force --wait 0s", why)
}
