package unjoin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	clusterv1alpha1 "github.com/karmada-io/api/cluster/v1alpha1"
	workv1alpha1 "github.com/karmada-io/api/work/v1alpha1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/cluster/access"
	"github.com/navarch-io/navarch/pkg/internal/cluster/agent/bootstrap"
	"github.com/navarch-io/navarch/pkg/internal/cluster/join"
	"github.com/navarch-io/navarch/pkg/internal/cluster/member"
	"github.com/navarch-io/navarch/pkg/internal/cluster/pause"
	"github.com/navarch-io/navarch/pkg/internal/command"
	"github.com/navarch-io/navarch/pkg/internal/hub"
	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/hub/server"
	"github.com/navarch-io/navarch/pkg/internal/install"
	"github.com/navarch-io/navarch/pkg/internal/kube/printer"
)

var errPaused = errors.New("nothing may be removed from it")

type unjoining struct {
	name, namespace          string
	keep, force, yes, dryRun bool
	wait                     time.Duration
	// resumes is set if this run gives back the rights that an earlier run took from the agent. The agent's silence is then no outage.
	resumes bool
	// announcedKarmada is set once the user has been told that Karmada's accounts will be deleted.
	announcedKarmada bool
	// credential is read first, as the hub's Secret goes with the Cluster.
	credential member.Settings
	// member is nil if the user gave no way to reach it.
	hub, member *server.Server
	in          io.Reader
	out         io.Writer
}

func (u *unjoining) run(ctx context.Context) error {
	identity, err := install.Verify(ctx, u.hub)
	if err != nil {
		return err
	}
	cluster, err := u.cluster(ctx)
	if err != nil {
		return err
	}
	if cluster != nil && bootstrap.Namespace(cluster) != "" {
		joined := bootstrap.Namespace(cluster)
		u.namespace = cmp.Or(u.namespace, joined)
		if u.namespace != joined {
			return fmt.Errorf("%s was joined with --cluster-namespace %s: leave the flag out", u.name, joined)
		}
	}
	account := access.Account{Member: u.member, HubID: identity.ID, Cluster: u.name, Namespace: cmp.Or(u.namespace, names.DefaultClusterNamespace), Agent: bootstrap.Pulls(cluster)}
	if err := u.check(ctx, cluster, account); err != nil {
		return err
	}

	if cluster == nil {
		fmt.Fprintf(u.out, "cluster(%s) is not joined\n", u.name)
		if u.dryRun {
			u.announceAccount(account)
		}
	} else if err := u.leave(ctx, cluster, account); err != nil {
		return err
	}
	if u.dryRun {
		fmt.Fprintln(u.out, "Nothing was changed (dry run).")
		return nil
	}
	if err := u.removeCredentials(ctx, account, cluster != nil); err != nil {
		return err
	}
	if cluster != nil {
		fmt.Fprintf(u.out, "cluster(%s) is unjoined successfully\n", u.name)
	}
	return nil
}

// check comes before the first write, so that a refusal leaves the member joined and whole.
func (u *unjoining) check(ctx context.Context, cluster *clusterv1alpha1.Cluster, account access.Account) error {
	rights := server.Rights(server.Right{Resource: "secrets", Namespace: account.Namespace, Name: u.name}, "get", "delete")
	rights = append(rights, server.Rights(server.Right{Group: clusterv1alpha1.GroupName, Resource: "clusters", Name: u.name}, "patch", "delete")...)
	if err := u.hub.Require(ctx, rights...); err != nil || u.member == nil {
		return err
	}
	if cluster != nil {
		id, err := access.ClusterID(ctx, u.member)
		if err != nil {
			return err
		}
		if cluster.Spec.ID != "" && id != cluster.Spec.ID {
			return fmt.Errorf("%s is not the cluster that was joined as %s (%s): check %s", u.member.Config.Host, u.name, cmp.Or(cluster.Spec.APIEndpoint, "ID "+cluster.Spec.ID), server.Member.Flags)
		}
	}
	return account.CheckRevoke(ctx)
}

func (u *unjoining) leave(ctx context.Context, cluster *clusterv1alpha1.Cluster, account access.Account) (err error) {
	u.credential, err = join.HubCredential(ctx, u.hub, cluster)
	if err != nil {
		return err
	}
	works, err := command.Works(ctx, u.hub, u.name)
	if err != nil {
		return err
	}
	// If the unjoin began with --keep-workloads, a repeat without the flag must not start deleting.
	u.keep = u.keep || !cluster.DeletionTimestamp.IsZero() && cluster.Annotations[v1alpha1.UnjoinAnnotation] == v1alpha1.UnjoinKeep
	u.resumes = bootstrap.Revoked(cluster) && (!u.force || u.wait > 0)
	down := u.whyUnavailable(ctx, cluster, works)
	if down != nil && !u.force && (!u.dryRun || !errors.Is(down, errPaused)) {
		remedy := "Bring it back"
		if errors.Is(down, errPaused) {
			remedy = "Resume it"
		}
		return fmt.Errorf("%w\n%s and run this again, or add --force to remove it from the hub and leave its objects as they are", down, remedy)
	}
	if !u.force {
		// A dry run of a paused member says what the unjoin will do once it is resumed.
		down = nil
	}
	// The user is told that the objects stay, which must hold even if the member answers again in the next moment.
	u.keep = u.keep || down != nil
	replaced, err := u.planReplacement(ctx, cluster)
	if err != nil {
		return err
	}
	if err := u.announce(ctx, works, replaced, down); err != nil {
		return err
	}
	u.announceAccount(account)
	u.announceKarmada(ctx, account)
	if u.dryRun {
		return nil
	}
	if !u.yes {
		if err := command.Confirm(ctx, u.in, u.out, "Unjoin "+u.name+"?"); err != nil {
			return err
		}
	}

	if err := u.replace(ctx, replaced); err != nil {
		return err
	}
	if err := u.deleteCluster(ctx, cluster); err != nil {
		if bootstrap.Pulls(cluster) && !cluster.DeletionTimestamp.IsZero() {
			return u.stopAgent(ctx, err)
		}
		return err
	}
	stuck := u.await(ctx)
	switch {
	case stuck == nil:
		return nil
	case bootstrap.Pulls(cluster) && (!u.force || ctx.Err() != nil):
		return u.stopAgent(ctx, stuck)
	case ctx.Err() != nil:
		return stuck
	case u.force:
		fmt.Fprintf(u.out, "Forcing it out: %v\n", stuck)
		return u.forceOut(ctx)
	}
	return fmt.Errorf("%w\nThe unjoin continues when that is fixed. To finish it now and leave the member's objects as they are, run it again with --force", stuck)
}

// deleteCluster records on the Cluster whether the member keeps its workloads, and deletes the Cluster.
func (u *unjoining) deleteCluster(ctx context.Context, cluster *clusterv1alpha1.Cluster) error {
	before := cluster.DeepCopy()
	names.Annotate(cluster, v1alpha1.UnjoinAnnotation, v1alpha1.UnjoinRemove)
	if u.keep {
		names.Annotate(cluster, v1alpha1.UnjoinAnnotation, v1alpha1.UnjoinKeep)
	}
	if u.resumes {
		names.Annotate(cluster, v1alpha1.AgentRevokedAnnotation, "")
		names.Annotate(cluster, v1alpha1.AgentResumedAnnotation, time.Now().UTC().Format(time.RFC3339))
	}
	if err := u.hub.Patch(ctx, cluster, client.MergeFrom(before)); err != nil {
		return client.IgnoreNotFound(err)
	}
	return client.IgnoreNotFound(u.hub.Delete(ctx, cluster))
}

// await returns nil when the Cluster is gone. Otherwise the error says what the deletion is waiting for.
func (u *unjoining) await(ctx context.Context) error {
	var stuck error
	err := wait.PollUntilContextTimeout(ctx, 250*time.Millisecond, u.wait, true, func(context.Context) (bool, error) {
		cluster, err := u.cluster(ctx)
		if cluster == nil {
			return true, err
		}
		works, err := command.Works(ctx, u.hub, u.name)
		stuck = whyNotGone(cluster, works)
		return false, cmp.Or(err, u.whyUnavailable(ctx, cluster, works))
	})
	if wait.Interrupted(err) && ctx.Err() == nil && stuck != nil {
		return fmt.Errorf("after %s, %w", u.wait, stuck)
	}
	return err
}

// whyUnavailable says why a member's Works cannot be withdrawn.
func (u *unjoining) whyUnavailable(ctx context.Context, cluster *clusterv1alpha1.Cluster, works []*workv1alpha1.Work) error {
	// If the user may not read the hub's pause, the conditions of the remaining Works report it.
	if stop, _ := pause.OfMember(ctx, u.hub, cluster); stop != nil && len(works) > 0 {
		return fmt.Errorf("%s is %s, so %w", cluster.Name, printer.Plain(pause.Describe(stop)), errPaused)
	}
	ready := meta.FindStatusCondition(cluster.Status.Conditions, clusterv1alpha1.ClusterConditionReady)
	if len(works) == 0 || ready == nil || ready.Status == metav1.ConditionTrue || u.resumes && ready.Status == metav1.ConditionUnknown {
		return nil
	}
	return fmt.Errorf("%s is not ready (%s: %s), so nothing can be removed from it", cluster.Name, ready.Reason, printer.Plain(ready.Message))
}

func whyNotGone(cluster *clusterv1alpha1.Cluster, works []*workv1alpha1.Work) error {
	for _, work := range works {
		if applied := meta.FindStatusCondition(work.Status.Conditions, workv1alpha1.WorkApplied); applied != nil && slices.Contains([]string{names.ReasonDeleteFailed, names.ReasonDeleteWaiting, "Paused"}, applied.Reason) {
			return fmt.Errorf("%d Works remain: %s", len(works), printer.Plain(applied.Message))
		}
	}
	if i := slices.IndexFunc(works, func(work *workv1alpha1.Work) bool {
		_, bound := names.BindingOf(work)
		return bound && work.DeletionTimestamp.IsZero()
	}); i >= 0 {
		return fmt.Errorf("%d Works remain, because an object such as %s stays until its replacement is healthy and nothing needs it: see `navarch status`. If that shows no cause, check that navarch-manager is running",
			len(works), printer.Plain(hub.SoleManifest(works[i]).String()))
	}
	if slices.ContainsFunc(works, func(work *workv1alpha1.Work) bool { return work.DeletionTimestamp.IsZero() }) {
		return errors.New("its Works have not been deleted: check that navarch-manager is running")
	}
	if len(works) > 0 && bootstrap.Pulls(cluster) {
		return fmt.Errorf("%d Works remain, because the member's agent has not withdrawn them", len(works))
	}
	if len(works) > 0 {
		return fmt.Errorf("%d Works remain, because the member at %s does not answer the manager", len(works), cluster.Spec.APIEndpoint)
	}
	return fmt.Errorf("the Cluster still has the finalizers %v: check that navarch-manager and the hub's namespace controller are running", cluster.Finalizers)
}

// forceOut also does the manager's part of the cleanup, because the manager may not be running.
func (u *unjoining) forceOut(ctx context.Context) error {
	// A user who may not read roles may still force out a push member, and the manager revokes too.
	if err := bootstrap.RevokeIfGranted(ctx, u.hub, u.name); err != nil && !apierrors.IsForbidden(err) {
		return err
	}
	space := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: names.ExecutionNamespace(u.name)}}
	if err := hub.DeleteExecutionNamespace(ctx, u.hub, u.name); err != nil {
		return err
	}
	works, err := command.Works(ctx, u.hub, u.name)
	if err != nil {
		return err
	}
	if err := cmp.Or(hub.AbandonWorks(ctx, u.hub, works), u.hub.DeleteAllOf(ctx, &workv1alpha1.Work{}, client.InNamespace(space.Name))); err != nil {
		return err
	}
	u.list("Left in "+u.name, contents(works))
	err = wait.PollUntilContextTimeout(ctx, 250*time.Millisecond, 20*time.Second, true, func(ctx context.Context) (bool, error) {
		return apierrors.IsNotFound(u.hub.Get(ctx, client.ObjectKeyFromObject(space), space)), nil
	})
	if err != nil {
		fmt.Fprintf(u.out, "The hub is still deleting the namespace %s.\n", space.Name)
	}
	return client.IgnoreNotFound(retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		cluster, err := u.cluster(ctx)
		if cluster == nil || !controllerutil.RemoveFinalizer(cluster, names.ClusterFinalizer) {
			return err
		}
		return u.hub.Update(ctx, cluster)
	}))
}

// removeCredentials comes last, as the manager needs them until the member is clean.
func (u *unjoining) removeCredentials(ctx context.Context, account access.Account, wasJoined bool) error {
	var secret corev1.Secret
	err := u.hub.Get(ctx, client.ObjectKey{Namespace: account.Namespace, Name: u.name}, &secret)
	if err == nil && secret.Annotations[v1alpha1.ServiceAccountAnnotation] != "" {
		err = u.hub.Delete(ctx, &secret)
	}
	if client.IgnoreNotFound(err) != nil {
		return err
	}
	if u.member == nil {
		if wasJoined && account.Agent {
			fmt.Fprintf(u.out, "Its agent has lost its rights, and stays in the member. To remove one that join deployed: navarch unjoin %s --cluster-kubeconfig FILE --cluster-namespace %s\n",
				u.name, account.Namespace)
		} else if wasJoined {
			u.leaveAccount(ctx, account)
		}
		return nil
	}
	deleted, err := account.Revoke(ctx)
	// With the Cluster gone its mode is not known, and a change of mode may have been interrupted.
	others, otherErr := account.Other().Revoke(ctx)
	if !apierrors.IsForbidden(otherErr) {
		err = errors.Join(err, otherErr)
	}
	u.list("Removed from the member", append(deleted, others...))
	return u.member.Explain(errors.Join(err, u.revokeKarmada(ctx, account, wasJoined)))
}

func (u *unjoining) cluster(ctx context.Context) (*clusterv1alpha1.Cluster, error) {
	var cluster clusterv1alpha1.Cluster
	if err := u.hub.Get(ctx, client.ObjectKey{Name: u.name}, &cluster); err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	return &cluster, nil
}
