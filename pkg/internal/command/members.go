package command

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	clusterv1alpha1 "github.com/karmada-io/api/cluster/v1alpha1"
	workv1alpha1 "github.com/karmada-io/api/work/v1alpha1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/navarch-io/navarch/pkg/internal/cluster/access"
	"github.com/navarch-io/navarch/pkg/internal/cluster/join"
	"github.com/navarch-io/navarch/pkg/internal/cluster/member"
	"github.com/navarch-io/navarch/pkg/internal/hub"
	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/hub/server"
)

// ErrPullMember is in the error of Reach for a member that only its own agent can reach.
var ErrPullMember = errors.New("it is in pull mode, so the hub has no credential for it")

// NoMemberError says that the hub has no member with this name.
func NoMemberError(name string) error {
	return fmt.Errorf("the hub has no member %q: `navarch status` lists the members", name)
}

// Members lists the hub's Clusters by name: all, or only those named, which must exist.
func Members(ctx context.Context, api *server.Server, only []string) ([]clusterv1alpha1.Cluster, error) {
	var list clusterv1alpha1.ClusterList
	if err := api.List(ctx, &list); meta.IsNoMatchError(err) {
		return nil, hub.NotInstalledError{Missing: "kind Cluster"}
	} else if err != nil {
		return nil, api.Explain(err)
	}
	for _, name := range only {
		if !slices.ContainsFunc(list.Items, func(c clusterv1alpha1.Cluster) bool { return c.Name == name }) {
			return nil, NoMemberError(name)
		}
	}
	slices.SortFunc(list.Items, func(a, b clusterv1alpha1.Cluster) int { return strings.Compare(a.Name, b.Name) })
	return slices.DeleteFunc(list.Items, func(c clusterv1alpha1.Cluster) bool { return len(only) > 0 && !slices.Contains(only, c.Name) }), nil
}

// Works lists a member's Works.
func Works(ctx context.Context, api client.Reader, member string) ([]*workv1alpha1.Work, error) {
	var list workv1alpha1.WorkList
	err := api.List(ctx, &list, client.InNamespace(names.ExecutionNamespace(member)))
	return hub.Pointers(list.Items), err
}

// Reached is a working connection to a member.
type Reached struct {
	*server.Server
	Name string
	// Settings are the hub's credential. They are nil if the user's own context is in use.
	Settings *member.Settings
}

// Reach connects to a member, or fails within seconds. It prefers the user's own context with the member's name. Otherwise it uses the
// hub's credential, if the user may read that. It is safe to call for several members at once.
func (f Flags) Reach(ctx context.Context, hub *server.Server, cluster *clusterv1alpha1.Cluster) (*Reached, error) {
	remedy := fmt.Sprintf("add a context %q for it to your kubeconfig", cluster.Name)
	own, err := f.ownContext(ctx, cluster.Name)
	switch {
	case err != nil:
		return nil, err
	case own != nil && !isAnother(ctx, own, cluster):
		return &Reached{Server: own, Name: cluster.Name}, nil
	case own != nil:
		remedy = fmt.Sprintf("your context %q leads to another cluster: change it to point at the member", cluster.Name)
	}
	if cluster.Spec.SyncMode == clusterv1alpha1.Pull {
		return nil, fmt.Errorf("cannot reach %s: %w; %s", cluster.Name, ErrPullMember, remedy)
	}
	settings, err := join.HubCredential(ctx, hub, cluster)
	if apierrors.IsForbidden(err) {
		return nil, fmt.Errorf("cannot reach %s: you may not read the hub's credential for it; %s", cluster.Name, remedy)
	} else if err != nil {
		return nil, hub.Explain(err)
	}
	return Dial(ctx, cluster.Name, settings, hub.Config)
}

// Dial connects to a member as the manager does, with the request timeout that the user chose for the hub.
func Dial(ctx context.Context, name string, settings member.Settings, hub *rest.Config) (*Reached, error) {
	if settings.Fault != "" {
		return nil, fmt.Errorf("cannot reach %s: %s; run `navarch join %[1]s` again", name, settings.Fault)
	}
	config, _ := settings.Config()
	// Without its own user agent, the member's audit log would show the user's requests as the manager's.
	config.UserAgent, config.Timeout = "navarch-cli", hub.Timeout
	api, err := server.Connect(ctx, config, memberRole(name, "the hub's credential for it, which `navarch join` renews"))
	if err != nil {
		return nil, err
	}
	return &Reached{Server: api, Name: name, Settings: &settings}, nil
}

func memberRole(name, chosenBy string) server.Role {
	return server.Role{Name: name, Flags: chosenBy, Oldest: server.Member.Oldest}
}

// ownContext connects through the user's context with this name. It returns nil if there is no such context.
func (f Flags) ownContext(ctx context.Context, name string) (*server.Server, error) {
	role := memberRole(name, fmt.Sprintf("your context %q", name))
	loader := f.ToRawKubeConfigLoader()
	raw, err := loader.RawConfig()
	if err != nil {
		return nil, unusable(role, err)
	}
	if raw.Contexts[name] == nil {
		return nil, nil
	}
	overrides := &clientcmd.ConfigOverrides{CurrentContext: name, Timeout: *f.Timeout, AuthInfo: clientcmdapi.AuthInfo{
		Impersonate: *f.Impersonate, ImpersonateUID: *f.ImpersonateUID, ImpersonateGroups: *f.ImpersonateGroup,
	}}
	return connectThrough(ctx, role, raw, overrides, loader.ConfigAccess())
}

// isAnother reports whether a server is known not to be the member. A name such as "prod" is easily used twice.
func isAnother(ctx context.Context, api *server.Server, cluster *clusterv1alpha1.Cluster) bool {
	id, err := access.ClusterID(ctx, api)
	return err == nil && cluster.Spec.ID != "" && id != cluster.Spec.ID
}

// Answer is one member's result, or the error that asking it gave.
type Answer[T any] struct {
	Cluster *clusterv1alpha1.Cluster
	Value   T
	Err     error
}

// Ask reaches every member at once and calls ask for each that answers. The answers are in the order of clusters.
func Ask[T any](ctx context.Context, flags Flags, hub *server.Server, clusters []clusterv1alpha1.Cluster, ask func(context.Context, *Reached) (T, error)) []Answer[T] {
	answers := make([]Answer[T], len(clusters))
	var all sync.WaitGroup
	for i := range clusters {
		all.Go(func() {
			answer := &answers[i]
			answer.Cluster = &clusters[i]
			var reached *Reached
			reached, answer.Err = flags.Reach(ctx, hub, answer.Cluster)
			if answer.Err == nil {
				answer.Value, answer.Err = ask(ctx, reached)
				answer.Err = reached.Explain(answer.Err)
			}
		})
	}
	all.Wait()
	return answers
}

// WithTaint adds a taint. If one with the same key and effect exists, only its value changes, so that it keeps its timeAdded.
func WithTaint(taints []corev1.Taint, taint corev1.Taint) []corev1.Taint {
	if i := slices.IndexFunc(taints, func(t corev1.Taint) bool { return t.MatchTaint(&taint) }); i >= 0 {
		taints[i].Value = taint.Value
		return taints
	}
	return append(taints, taint)
}

// EditTaints edits a member's taints, and returns its Cluster. Controllers also write the list, so the patch has a resourceVersion
// precondition.
func EditTaints(ctx context.Context, api *server.Server, name string, dryRun bool, edit func([]corev1.Taint) ([]corev1.Taint, error)) (cluster *clusterv1alpha1.Cluster, changed bool, err error) {
	var options []client.PatchOption
	if dryRun {
		options = append(options, client.DryRunAll)
	}
	err = retry.RetryOnConflict(retry.DefaultBackoff, func() (err error) {
		stored := &clusterv1alpha1.Cluster{}
		if err := api.Get(ctx, client.ObjectKey{Name: name}, stored); err != nil {
			return err
		}
		cluster = stored.DeepCopy()
		cluster.Spec.Taints, err = edit(cluster.Spec.Taints)
		if err != nil {
			return err
		}
		changed = !equality.Semantic.DeepEqual(cluster.Spec.Taints, stored.Spec.Taints)
		if !changed {
			return nil
		}
		return api.Patch(ctx, cluster, client.MergeFromWithOptions(stored, client.MergeFromWithOptimisticLock{}), options...)
	})
	if apierrors.IsNotFound(err) {
		return nil, false, NoMemberError(name)
	}
	return cluster, changed, api.Explain(err)
}

// AnnotateCluster sets one annotation of a member's Cluster.
func AnnotateCluster(ctx context.Context, api *server.Server, name, key, value string) error {
	cluster := &clusterv1alpha1.Cluster{ObjectMeta: metav1.ObjectMeta{Name: name}}
	patch := client.MergeFrom(cluster.DeepCopy())
	names.Annotate(cluster, key, value)
	return api.Patch(ctx, cluster, patch)
}
