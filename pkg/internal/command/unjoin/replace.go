package unjoin

import (
	"context"
	"fmt"

	clusterv1alpha1 "github.com/karmada-io/api/cluster/v1alpha1"
)

// planReplacement lists what other members take over before the member is emptied. It returns nil if there is nothing to wait for.
func (u *unjoining) planReplacement(ctx context.Context, cluster *clusterv1alpha1.Cluster) (*Replacement, error) {
	if err := u.announceBatch(ctx); err != nil {
		return nil, err
	}
	if u.keep || !cluster.DeletionTimestamp.IsZero() || u.force && u.wait <= 0 {
		return nil, nil
	}
	replacement, err := PlanReplacement(ctx, u.hub, u.name)
	if err != nil {
		return nil, u.goOnByForce(ctx, fmt.Errorf("finding out what other members would take over: %w", err), "Add --force to continue without replacements")
	}
	u.list("To be started in other members first", replacement.Objects)
	return replacement, nil
}

// replace waits until the member runs nothing that would be lost with it.
func (u *unjoining) replace(ctx context.Context, replacement *Replacement) error {
	if replacement != nil {
		err := u.goOnByForce(ctx, replacement.Run(ctx, u.wait, u.out), fmt.Sprintf(
			"%s is still joined, and the move continues if navarch-manager is running. Run this again to wait longer, add --force to remove the old copies anyway, "+
				"or stop with `navarch uncordon %[1]s`", u.name))
		if err != nil {
			return err
		}
	}
	return u.awaitBatch(ctx)
}

// goOnByForce returns an error with its remedy, or under --force only prints it.
func (u *unjoining) goOnByForce(ctx context.Context, err error, remedy string) error {
	if err == nil {
		return nil
	}
	if !u.force || ctx.Err() != nil {
		return fmt.Errorf("%w\n%s", err, remedy)
	}
	fmt.Fprintf(u.out, "Continuing because of --force: %v\n", err)
	return nil
}
