package backup

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"filippo.io/age"
	"github.com/spf13/cobra"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/navarch-io/navarch/pkg/internal/command"
	"github.com/navarch-io/navarch/pkg/internal/hub/server"
	"github.com/navarch-io/navarch/pkg/internal/install/chart"
)

const (
	nameLabel      = "app.kubernetes.io/name"
	componentLabel = "app.kubernetes.io/component"
)

// NewRestoreCommand returns `navarch restore`.
func NewRestoreCommand(flags command.Flags) *cobra.Command {
	var yes bool
	var identityFile string
	var timeout time.Duration
	c := &cobra.Command{
		Use:   "restore FILE",
		Short: "Replace the hub's data and keys with a backup's, and start it with delivery paused",
		Long: "Replace the hub's data and keys with a backup's, and start it with delivery paused. Give the host cluster's kubeconfig with --kubeconfig, and the chart's namespace with -n.\n" +
			"Without --identity it opens an encrypted backup with the passphrase in " + passphraseVariable + ", or asks for it.",
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 1 {
				return errors.New("give one file: navarch restore FILE")
			}
			return nil
		},
		RunE: func(c *cobra.Command, args []string) error {
			backup, err := open(args[0], func() ([]age.Identity, error) { return identities(c, identityFile) })
			if err != nil {
				return err
			}
			defer backup.Close()
			r := &restoring{backup: backup, out: c.OutOrStdout()}
			r.release, err = connect(c.Context(), flags)
			if err != nil {
				return err
			}
			if err := r.check(c.Context()); err != nil {
				return r.Explain(err)
			}
			fmt.Fprintf(r.out, "The hub in the namespace %s of %s will be stopped, and its state replaced with %s.\n", r.namespace, r.Config.Host, r.source())
			if !yes {
				if err := command.Confirm(c.Context(), c.InOrStdin(), r.out, "Restore?"); err != nil {
					return err
				}
			}
			ctx, cancel := context.WithTimeout(c.Context(), timeout)
			defer cancel()
			if err := r.run(ctx); err != nil {
				return fmt.Errorf("%w\nThe restore is not finished, and the hub may be stopped. Run the same command again", r.Explain(err))
			}
			fmt.Fprintln(r.out, "The hub is restored, and writes to no member. It trusts the kubeconfigs of the backup's CA.\n"+
				"Next, run `navarch doctor` on the hub. It names the members whose token was replaced after the backup. Join those again.\n"+
				"Then run `navarch resume --all`, which lists what would change in the members and asks for confirmation.")
			return nil
		},
	}
	c.Flags().BoolVarP(&yes, "yes", "y", false, "Do not ask for confirmation")
	c.Flags().StringVar(&identityFile, "identity", "", "A file with the age private key of one of the backup's recipients")
	c.Flags().DurationVar(&timeout, "timeout", 30*time.Minute, "How long the whole restore may take")
	return c
}

// restoring repeats every step on every run, so a second run completes an interrupted one.
type restoring struct {
	*release
	backup *archive
	out    io.Writer
	// etcd is nil if it is external.
	etcd *appsv1.StatefulSet
	// pods each restore one member's volume.
	pods []*corev1.Pod
}

func (r *restoring) source() string {
	if r.backup.Snapshot == nil {
		return "the keys in the backup, and whatever its external etcd holds"
	}
	return "the backup of " + r.backup.Snapshot.Taken.Format(time.RFC3339)
}

// check finds what would stop the restore halfway.
func (r *restoring) check(ctx context.Context) error {
	switch {
	case r.backup.Snapshot == nil && r.EtcdMembers > 0:
		return errors.New("this backup holds only keys, as its hub's etcd was external: install the chart with etcd.external, and restore again")
	case r.backup.Snapshot != nil && r.EtcdMembers == 0:
		return errors.New("this backup holds a snapshot, and this hub's etcd is external: install the chart without etcd.external, and restore again")
	}
	in := func(group, resource, subresource string, verbs ...string) []server.Right {
		return server.Rights(server.Right{Namespace: r.namespace, Group: group, Resource: resource, Subresource: subresource}, verbs...)
	}
	err := r.Require(ctx, slices.Concat(in("", "secrets", "", "get", "create", "update", "delete"), in("", "pods", "", "get", "list", "create", "delete"),
		in("", "pods", "attach", "create"), in("", "persistentvolumeclaims", "", "get", "create"),
		in("apps", "deployments", "", "get", "patch"), in("apps", "statefulsets", "", "get", "patch"))...)
	if err == nil {
		err = r.checkNoStuckPods(ctx)
	}
	if err != nil || r.EtcdMembers == 0 {
		return err
	}
	r.etcd = &appsv1.StatefulSet{}
	if err := r.Get(ctx, r.key(chart.Etcd), r.etcd); err != nil {
		return err
	}
	r.pods, err = restorePods(r.etcd, *r.backup.Snapshot, time.Now())
	if err != nil {
		return err
	}
	for _, pod := range r.pods {
		for _, claim := range r.claims(pod) {
			if err := client.IgnoreNotFound(r.Get(ctx, client.ObjectKeyFromObject(claim), claim)); err != nil {
				return err
			}
			if claim.Status.Phase == corev1.ClaimLost || claim.DeletionTimestamp != nil {
				return fmt.Errorf("the claim %s has lost its volume or is being deleted: delete it and the Pods that use it, and the restore makes a new one", claim.Name)
			}
		}
	}
	return client.IgnoreAlreadyExists(r.Create(ctx, r.pods[0].DeepCopy(), client.DryRunAll))
}

// checkNoStuckPods fails if a Pod is stuck on a dead Node, because the restore would wait for it for ever.
func (r *restoring) checkNoStuckPods(ctx context.Context) error {
	var pods corev1.PodList
	err := r.List(ctx, &pods, client.InNamespace(r.namespace), client.MatchingLabels{nameLabel: "navarch"})
	for _, pod := range pods.Items {
		if due := pod.DeletionTimestamp; due != nil && time.Since(due.Time) > time.Minute && !ended(&pod) {
			return fmt.Errorf("the Pod %s does not terminate, so the Node %s seems to be lost: delete that Node, and the claims of any volumes that went with it", pod.Name, pod.Spec.NodeName)
		}
	}
	return err
}

func (r *restoring) run(ctx context.Context) error {
	fmt.Fprintln(r.out, "Stopping the hub")
	// The manager stops first. It must not see a partly restored hub, or remove the restore annotation from the keys.
	for _, names := range [][]string{{chart.Manager, chart.ControllerManager}, {chart.APIServer}, {chart.Etcd}} {
		if err := r.stop(ctx, names); err != nil {
			return err
		}
	}
	if err := r.putKeys(ctx); err != nil {
		return err
	}
	for _, pod := range r.pods {
		fmt.Fprintln(r.out, "Restoring", strings.TrimSuffix(pod.Name, restoreSuffix))
		if err := r.restoreMember(ctx, pod); err != nil {
			return fmt.Errorf("the Pod %s: %w", pod.Name, err)
		}
	}
	fmt.Fprintln(r.out, "Starting the hub")
	for _, name := range []string{chart.Manager, chart.Etcd, chart.APIServer, chart.ControllerManager} {
		replicas := int(r.Replicas)
		if name == chart.Etcd {
			replicas = len(r.pods)
		}
		if err := r.scale(ctx, name, replicas); err != nil {
			return err
		}
	}
	return await(ctx, "the manager to be ready", func(ctx context.Context) (bool, error) {
		var manager appsv1.Deployment
		err := r.Get(ctx, r.key(chart.Manager), &manager)
		return manager.Status.ObservedGeneration == manager.Generation && manager.Status.ReadyReplicas >= r.Replicas, err
	})
}

func (r *restoring) scale(ctx context.Context, name string, replicas int) error {
	var workload client.Object = &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: r.namespace, Name: name}}
	if name == chart.Etcd {
		if r.etcd == nil {
			return nil
		}
		workload = r.etcd
	}
	return r.Patch(ctx, workload, client.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{"spec":{"replicas":%d}}`, replicas)))
}

func (r *restoring) stop(ctx context.Context, names []string) error {
	for _, name := range names {
		if err := r.scale(ctx, name, 0); err != nil {
			return err
		}
	}
	for _, name := range names {
		labels := client.MatchingLabels{nameLabel: "navarch", componentLabel: strings.TrimPrefix(name, "navarch-")}
		err := await(ctx, "the Pods of "+name+" to end", func(ctx context.Context) (bool, error) {
			if err := r.checkNoStuckPods(ctx); err != nil {
				return false, err
			}
			var pods corev1.PodList
			err := r.List(ctx, &pods, client.InNamespace(r.namespace), labels)
			return !slices.ContainsFunc(pods.Items, func(pod corev1.Pod) bool { return !ended(&pod) }), err
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// putKeys runs before any data is changed, so that the hub starts paused no matter who starts it.
func (r *restoring) putKeys(ctx context.Context) error {
	keys := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: r.namespace, Name: chart.KeysSecret}}
	_, err := controllerutil.CreateOrUpdate(ctx, r, keys, func() error {
		keys.Data = r.backup.keys.WithDecryptionKeysOf(keys.Data)
		metav1.SetMetaDataAnnotation(&keys.ObjectMeta, chart.RestoredAnnotation, "restored from "+r.source())
		return nil
	})
	// Without their Secrets the components wait for new ones, instead of starting with the old keys.
	for _, name := range chart.Issued {
		if err == nil {
			err = client.IgnoreNotFound(r.Delete(ctx, &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: r.namespace, Name: name}}))
		}
	}
	return err
}

func await(ctx context.Context, what string, done wait.ConditionWithContextFunc) error {
	if err := wait.PollUntilContextCancel(ctx, 500*time.Millisecond, true, done); err != nil {
		return fmt.Errorf("waiting for %s: %w", what, err)
	}
	return nil
}
