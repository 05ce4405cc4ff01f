package migrate

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	clusterv1alpha1 "github.com/karmada-io/api/cluster/v1alpha1"
	workv1alpha1 "github.com/karmada-io/api/work/v1alpha1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/cluster/pause"
	"github.com/navarch-io/navarch/pkg/internal/command"
	"github.com/navarch-io/navarch/pkg/internal/hub"
	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/interpreter/registry"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/report/view"
)

// progressTimeout is how long the manager may make no progress before the Works that are still missing count as differences.
const progressTimeout = 10 * time.Second

// handOver lets the manager write to each member in which that changes nothing. Members do not wait for one another.
func (m *migration) handOver(ctx context.Context) error {
	var due []string
	for _, one := range m.members {
		if one.handedOver {
			m.say("%s was taken over earlier.", one.Name)
		} else {
			due = append(due, one.Name)
		}
	}
	if len(due) > 0 {
		if err := m.takeOver(ctx, due); err != nil {
			return err
		}
	}
	if err := m.copyStep(ctx, last); err != nil {
		return err
	}
	m.say("Done. Keep Karmada's controllers stopped. Do not unjoin any cluster from Karmada, because that would delete its workloads.")
	return nil
}

func (m *migration) takeOver(ctx context.Context, members []string) error {
	clusters, err := command.Members(ctx, m.hub, members)
	if err != nil {
		return err
	}
	placed := m.placed()
	if err := m.awaitWorks(ctx, clusters, placed); err != nil {
		return err
	}
	rules := registry.New(m.hub)
	var left, refusing []string
	for _, answer := range command.Ask(ctx, m.flags, m.hub, clusters, func(ctx context.Context, member *command.Reached) (comparison, error) {
		found, err := m.compare(ctx, member, rules, placed)
		if err == nil && len(found.differences) == 0 {
			err = m.release(ctx, member, found.toAdopt)
		}
		return found, err
	}) {
		name, found := answer.Cluster.Name, answer.Value
		switch objects, refuses := errors.AsType[refusals](answer.Err); {
		case refuses:
			m.say("%s is resumed, but these objects are not adopted. They run as before:", name)
			for _, object := range objects {
				m.say("  %s", object)
			}
			refusing = append(refusing, name)
			continue
		case answer.Err != nil:
			m.say("%s is not taken over: %v", name, answer.Err)
		case len(found.differences) > 0:
			m.say("%s stays paused, because the hub would change what runs there:", name)
			for _, difference := range found.differences {
				m.say("  %s", difference)
			}
		default:
			m.say("%s is taken over. Objects adopted in place: %d.", name, len(found.toAdopt))
			continue
		}
		left = append(left, name)
	}
	if len(left) > 0 {
		return fmt.Errorf("not taken over yet: %s. Fix that on the hub and run the command again, or accept a member's changes with `navarch resume NAME`", strings.Join(left, ", "))
	}
	if len(refusing) > 0 {
		return fmt.Errorf("some objects are not adopted in %s. The manager keeps trying: remove the cause, check with `navarch status`, and run the command again to finish", strings.Join(refusing, ", "))
	}
	return nil
}

// awaitWorks waits until the manager has acted on every placement and override, or gets no further.
func (m *migration) awaitWorks(ctx context.Context, clusters []clusterv1alpha1.Cluster, placed map[names.Ref]sets.Set[string]) error {
	before, since := -1, time.Now()
	return m.await(ctx, "the manager to write the Works", func() (bool, error) {
		pending, err := m.pending(ctx, placed)
		if pending == 0 && err == nil {
			// The Works of an earlier run all exist, but may still change because of what this run has copied.
			behind, _, err := view.FindBehind(ctx, m.hub, clusters, names.Ref{})
			if err != nil {
				return false, err
			}
			pending = len(behind.Differences)
		}
		if pending != before {
			before, since = pending, time.Now()
		}
		return pending == 0 || time.Since(since) > progressTimeout, err
	})
}

// pending counts the missing Works that Karmada's or the hub's placements need, and the bindings that the manager has not processed yet.
func (m *migration) pending(ctx context.Context, placed map[names.Ref]sets.Set[string]) (count int, err error) {
	bindings, err := hub.ListBindings(ctx, m.hub)
	works := &metav1.PartialObjectMetadataList{}
	works.SetGroupVersionKind(workKind.WithVersion(workv1alpha1.GroupVersion.Version))
	if err := errors.Join(err, m.hub.List(ctx, works)); err != nil {
		return 0, err
	}
	type where struct {
		binding client.ObjectKey
		member  string
	}
	replicas, written := map[where]string{}, sets.New[client.ObjectKey]()
	for _, work := range hub.Pointers(works.Items) {
		binding, _ := names.BindingOf(work)
		member, _ := names.ClusterOf(work.Namespace)
		replicas[where{binding, member}] = work.Annotations[v1alpha1.ReplicasAnnotation]
		written.Insert(client.ObjectKeyFromObject(work))
	}
	for _, namespace := range m.sorted(m.everywhere) {
		for _, member := range m.members {
			if !written.Has(client.ObjectKey{Namespace: names.ExecutionNamespace(member.Name), Name: names.Work(names.RefOf(namespace.Unstructured))[0]}) {
				count++
			}
		}
	}
	for _, members := range placed {
		count += len(members)
	}
	for _, binding := range bindings {
		ref := names.TemplateOf(binding.Spec.Resource)
		if m.items[ref] == nil {
			continue
		}
		if metav1.GetControllerOfNoCopy(binding) == nil {
			count++
		}
		for _, share := range names.Targets(&binding.Spec) {
			if placed[ref].Has(share.Name) {
				count--
			}
			if replicas[where{client.ObjectKeyFromObject(binding), share.Name}] != strconv.Itoa(int(share.Replicas)) {
				count++
			}
		}
	}
	return count, nil
}

// release ends this command's pause, and waits until the member's objects are the hub's.
func (m *migration) release(ctx context.Context, member *command.Reached, toAdopt []*unstructured.Unstructured) error {
	var cluster clusterv1alpha1.Cluster
	if err := m.hub.Get(ctx, client.ObjectKey{Name: member.Name}, &cluster); err != nil {
		return m.hub.Explain(err)
	}
	if !meta.IsStatusConditionTrue(cluster.Status.Conditions, clusterv1alpha1.ClusterConditionReady) {
		if cluster.Spec.SyncMode == clusterv1alpha1.Pull {
			return fmt.Errorf("no agent reports for it: run `navarch join %s --mode pull`", member.Name)
		}
		return errors.New("it is not ready: see `navarch doctor`")
	}
	if own := pause.Of(&cluster, nil); own != nil && own.Reason == pauseReason {
		if err := pause.Resume(ctx, m.hub, member.Name, nil, time.Now()); err != nil {
			return m.hub.Explain(err)
		}
		names.Annotate(&cluster, v1alpha1.PausedAnnotation, "")
	}
	if other, err := pause.OfMember(ctx, m.hub, &cluster); err != nil {
		return m.hub.Explain(err)
	} else if other != nil {
		return fmt.Errorf("the hub would change nothing there, but the member is %s", pause.Describe(other))
	}
	return m.awaitAdoption(ctx, member, slices.Clone(toAdopt))
}
