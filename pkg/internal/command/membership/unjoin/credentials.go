package unjoin

import (
	"context"
	"errors"
	"fmt"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/cluster/access"
	"github.com/navarch-io/navarch/pkg/internal/cluster/agent/bootstrap"
	"github.com/navarch-io/navarch/pkg/internal/command"
	"github.com/navarch-io/navarch/pkg/internal/kube/printer"
)

// revokeKarmada removes the account that Karmada left in a member. If the cluster was not joined under this name, it only tells the user
// about the account.
func (u *unjoining) revokeKarmada(ctx context.Context, account access.Account, wasJoined bool) error {
	if !wasJoined {
		karmada, err := account.FindKarmada(ctx, "", time.Now())
		if karmada != nil {
			fmt.Fprintf(u.out, "%s stays in the member.\n%s\n", karmada, karmada.Remedy())
		}
		return err
	}
	said, err := account.RevokeKarmada(ctx, u.credential.Token, time.Now())
	fmt.Fprint(u.out, said)
	return err
}

// revokeWithOwnToken ends the hub's access without the member's kubeconfig. This works because the account may delete itself.
func (u *unjoining) revokeWithOwnToken(ctx context.Context, account access.Account) error {
	reached, err := command.Dial(ctx, u.name, u.credential, u.hub.Config)
	if err != nil {
		return err
	}
	account.Member = reached.Server
	current := access.ServiceAccountOf(u.credential.Token, account.Namespace)
	if current != account.LegacyName() {
		return account.RevokeOwn(ctx, current)
	}
	if !u.announcedKarmada {
		return fmt.Errorf("the ServiceAccount %s may have other users", current)
	}
	return u.revokeKarmada(ctx, account, true)
}

// leaveAccount says what stays in a push member whose kubeconfig was not given.
func (u *unjoining) leaveAccount(ctx context.Context, account access.Account) {
	// A member that is forced out may be down or paused.
	stays := fmt.Sprintf("The hub's ServiceAccount in %s and its roles stay in the member, so its token is still valid.", account.Namespace)
	if !u.force {
		if err := u.revokeWithOwnToken(ctx, account); err != nil {
			fmt.Fprintln(u.out, "The hub's token could not be revoked:", printer.Plain(err.Error()))
		} else {
			stays = "The hub's token is revoked. Its roles stay in the member."
		}
	}
	fmt.Fprintf(u.out, "%s To remove them: navarch unjoin %s --cluster-kubeconfig FILE --cluster-namespace %s\n", stays, u.name, account.Namespace)
}

// announceKarmada tells the user if Karmada's accounts will be deleted. Without the member's kubeconfig, that happens only if the hub uses
// Karmada's token.
func (u *unjoining) announceKarmada(ctx context.Context, account access.Account) {
	if u.member == nil {
		if u.force || access.ServiceAccountOf(u.credential.Token, account.Namespace) != account.LegacyName() {
			return
		}
		reached, err := command.Dial(ctx, u.name, u.credential, u.hub.Config)
		if err != nil {
			return
		}
		account.Member = reached.Server
	}
	if karmada, _ := account.FindKarmada(ctx, u.credential.Token, time.Now()); karmada != nil && !karmada.InUse {
		fmt.Fprintf(u.out, "Also to be deleted, with its tokens: %s\n", karmada.Accounts())
		u.announcedKarmada = true
	}
}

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
