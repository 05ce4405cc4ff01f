package doctor

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	clusterv1alpha1 "github.com/karmada-io/api/cluster/v1alpha1"
	workv1alpha1 "github.com/karmada-io/api/work/v1alpha1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/version"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/cluster/access"
	"github.com/navarch-io/navarch/pkg/internal/cluster/agent/bootstrap"
	"github.com/navarch-io/navarch/pkg/internal/cluster/join"
	"github.com/navarch-io/navarch/pkg/internal/cluster/member"
	"github.com/navarch-io/navarch/pkg/internal/cluster/pause"
	"github.com/navarch-io/navarch/pkg/internal/command"
	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/hub/server"
	"github.com/navarch-io/navarch/pkg/internal/interpreter"
	"github.com/navarch-io/navarch/pkg/internal/kube/events"
	release "github.com/navarch-io/navarch/pkg/internal/kube/version"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/render"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/report/view"
)

// maxVersionSkew is the largest difference in minor versions between the hub and a member that gives no warning.
const maxVersionSkew = 3

// dialledMember is a member, connected with the hub's credential. The user's own context would not show what the manager can do.
type dialledMember struct {
	*clusterv1alpha1.Cluster
	settings member.Settings
	// reached is nil for a pull member, and if err is set.
	reached *command.Reached
	err     error
}

func (e *examiner) dial(ctx context.Context) ([]dialledMember, error) {
	clusters, err := command.Members(ctx, e.hub, nil)
	members := make([]dialledMember, len(clusters))
	var all sync.WaitGroup
	for i := range clusters {
		m := &members[i]
		m.Cluster = &clusters[i]
		if !bootstrap.Pulls(m.Cluster) {
			all.Go(func() {
				m.settings, m.err = join.HubCredential(ctx, e.hub, m.Cluster)
				if m.err == nil {
					m.reached, m.err = command.Dial(ctx, m.Name, m.settings, e.hub.Config)
				}
			})
		}
	}
	all.Wait()
	return members, err
}

func (m dialledMember) rejoin() string {
	if bootstrap.Pulls(m.Cluster) {
		return fmt.Sprintf("`navarch join %s --mode pull --cluster-kubeconfig FILE`", m.Name)
	}
	return fmt.Sprintf("`navarch join %s --cluster-kubeconfig FILE`", m.Name)
}

func (e *examiner) checkMembers(ctx context.Context, c *check) error {
	members, err := e.members()
	if err != nil {
		return err
	}
	ready := 0
	for _, m := range members {
		condition := meta.FindStatusCondition(m.Status.Conditions, clusterv1alpha1.ClusterConditionReady)
		switch {
		case condition != nil && condition.Status == metav1.ConditionTrue:
			ready++
			checkReady(ctx, c, m)
		case bootstrap.Pulls(m.Cluster):
			c.add(failure, m.Name, "its agent does not report it ready: "+reasonOf(condition), "Read the agent's logs in the member. If there is no agent, or the hub refuses it, run "+m.rejoin()+".")
		case m.reached != nil:
			c.add(failure, m.Name, "it answers from this machine, but the manager does not find it ready: "+reasonOf(condition),
				"Check that the manager runs, and that its network reaches "+m.Spec.APIEndpoint+".")
		default:
			c.add(failure, m.Name, "it is not ready: "+reasonOf(condition), "Check that its API server runs. If its address, CA or credentials have changed, run "+m.rejoin()+".")
		}
		if stopped := meta.FindStatusCondition(m.Status.Conditions, v1alpha1.ConditionFailoverStopped); stopped != nil && stopped.Status == metav1.ConditionTrue {
			c.add(warning, m.Name, "nothing fails over from it: "+stopped.Message, "Check the manager's own network first. To move its workloads anyway, see `navarch drain`.")
		}
		if held := view.HeldRemovals(m.Cluster); held != "" {
			c.add(warning, m.Name, held, fmt.Sprintf("To list the removals without releasing them, run `navarch resume %s --dry-run`.", m.Name))
		}
		if paused := pause.Of(m, nil); paused != nil {
			c.add(warning, m.Name, "it is "+pause.Describe(paused), fmt.Sprintf("To allow writes to it again, run `navarch resume %s`.", m.Name))
		}
	}
	c.Summary = fmt.Sprintf("%d of %d ready", ready, len(members))
	if len(members) == 0 {
		c.add(note, "the hub", "it has no members", "Add one with `navarch join`.")
	}
	return nil
}

// checkReady looks for what the Ready condition does not show, or not yet.
func checkReady(ctx context.Context, c *check, m dialledMember) {
	switch {
	case apierrors.IsForbidden(m.err):
		c.add(warning, m.Name, "its connection, rights and certificates were not checked: "+m.err.Error(), "Run doctor with an administrator's credentials.")
	case m.err != nil:
		c.add(warning, m.Name, "it was last seen ready, but "+m.err.Error(), "If the member can be reached only from the manager's network, run doctor from there. Otherwise the member will soon be marked not ready.")
	case m.reached != nil && m.Spec.ID != "":
		if id, err := access.ClusterID(ctx, m.reached.Server); err == nil && id != m.Spec.ID {
			c.add(warning, m.Name, "the cluster at its address is not the one that its spec.id names", fmt.Sprintf("If it was rebuilt, run `navarch unjoin %s`, and join it again.", m.Name))
		}
	}
}

func reasonOf(ready *metav1.Condition) string {
	if ready == nil {
		return "it has no Ready condition yet"
	}
	return ready.Message
}

func (e *examiner) checkVersions(ctx context.Context, c *check) error {
	members, err := e.members()
	if err != nil {
		return err
	}
	info, err := e.hub.Typed.ServerVersionWithContext(ctx)
	if err != nil {
		return err
	}
	c.Summary = "the hub runs Kubernetes " + info.GitVersion
	// The version was parsed when the command connected, so this cannot fail.
	own := version.MustParseGeneric(info.GitVersion)
	for _, m := range members {
		compareVersions(c, own, m.Name, m.Status.KubernetesVersion)
		if lease := bootstrap.Lease(m.Name); bootstrap.Pulls(m.Cluster) && e.hub.Get(ctx, client.ObjectKeyFromObject(lease), lease) == nil {
			compareAgent(c, m, bootstrap.AgentRelease(lease), release.String())
		}
	}
	return nil
}

func compareAgent(c *check, m dialledMember, running, own string) {
	if running != "" && running != own {
		c.add(warning, m.Name, fmt.Sprintf("its agent is of release %q, but this navarch is of release %s", events.Clip(running), own),
			"Use the same release of navarch as the manager. If you already do, upgrade the agent's chart, or run "+m.rejoin()+".")
	}
}

func compareVersions(c *check, hub *version.Version, member, reported string) {
	running, err := version.ParseGeneric(reported)
	if err != nil {
		c.add(note, member, "it has reported no version", "It will report one when it is ready.")
		return
	}
	switch behind := int(hub.Minor()) - int(running.Minor()); {
	case running.LessThan(server.Member.Oldest):
		c.add(failure, member, "it runs Kubernetes "+reported+", which is not supported", fmt.Sprintf("Upgrade it to %s or later.", server.Member.Oldest))
	case behind > maxVersionSkew:
		c.add(warning, member, fmt.Sprintf("it runs Kubernetes %s, %d minor versions behind the hub, and may refuse fields that templates have", reported, behind), "Upgrade the member.")
	case -behind > maxVersionSkew:
		c.add(warning, member, fmt.Sprintf("it runs Kubernetes %s, %d minor versions ahead of the hub, whose templates cannot hold its newer fields", reported, -behind), "Upgrade the hub.")
	}
}

// checkRights asks each member whether the hub may do there what its Works need.
func (e *examiner) checkRights(ctx context.Context, c *check) error {
	members, err := e.members()
	if err != nil {
		return err
	}
	lacking, failures, asked := make([][]server.Right, len(members)), make([]error, len(members)), 0
	var all sync.WaitGroup
	for i, m := range members {
		if m.reached == nil {
			continue
		}
		asked++
		all.Go(func() {
			// Most members grant every right, and one request shows that.
			lacking[i], failures[i] = m.reached.Lacking(ctx, server.Right{Verb: "*", Group: "*", Resource: "*"})
			if len(lacking[i]) > 0 {
				lacking[i], failures[i] = e.lacking(ctx, m)
			}
		})
	}
	all.Wait()

	for i, m := range members {
		switch {
		case bootstrap.Pulls(m.Cluster):
			c.add(note, m.Name, "the rights of a pull member's agent cannot be checked from here", "`navarch status` shows any request that the member refuses.")
		case failures[i] != nil:
			c.add(warning, m.Name, "not checked: "+failures[i].Error(), "Run doctor again.")
		case len(lacking[i]) > 0:
			c.add(failure, m.Name, "the hub may not "+describeRights(lacking[i]), "Add that to the rules, and run "+m.rejoin()+" with --rbac.")
		}
	}
	c.Summary = fmt.Sprintf("checked the hub's rights in %d of %d members", asked, len(members))
	return nil
}

// lacking returns the missing rights among those needed to measure capacity, to find causes, and to deliver the kinds in a member's Works.
func (e *examiner) lacking(ctx context.Context, m dialledMember) ([]server.Right, error) {
	var works workv1alpha1.WorkList
	if err := e.hub.List(ctx, &works, client.InNamespace(names.ExecutionNamespace(m.Name))); err != nil {
		return nil, e.hub.Explain(err)
	}
	rights := sets.New[server.Right]()
	for _, resource := range []string{"nodes", "pods", "resourcequotas", "namespaces", "events"} {
		rights.Insert(server.Rights(server.Right{Resource: resource}, "list", "watch")...)
	}
	for _, work := range works.Items {
		for _, manifest := range work.Spec.Workload.Manifests {
			object, err := render.Parse(manifest)
			if err != nil {
				continue // It is never delivered.
			}
			kind, verbs := object.GroupVersionKind().GroupKind(), []string{"get", "list", "watch", "create", "patch"}
			// A Namespace that is left behind does no harm.
			if kind != interpreter.Namespace {
				verbs = append(verbs, "delete")
			}
			if served := e.kinds.Kinds[kind]; len(served) > 0 {
				rights.Insert(server.Rights(server.Right{Group: kind.Group, Resource: served[0].Resource}, verbs...)...)
			}
		}
	}
	return m.reached.Lacking(ctx, rights.UnsortedList()...)
}

func describeRights(rights []server.Right) string {
	verbs := map[string][]string{}
	for _, right := range rights {
		resource := schema.GroupResource{Group: right.Group, Resource: right.Resource}.String()
		verbs[resource] = append(verbs[resource], right.Verb)
	}
	var parts []string
	for _, resource := range slices.Sorted(maps.Keys(verbs)) {
		parts = append(parts, strings.Join(slices.Sorted(slices.Values(verbs[resource])), ", ")+" "+resource)
	}
	return strings.Join(parts, "; nor ")
}
