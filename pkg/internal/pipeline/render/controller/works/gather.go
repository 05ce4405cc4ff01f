package works

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	workv1alpha1 "github.com/karmada-io/api/work/v1alpha1"
	workv1alpha2 "github.com/karmada-io/api/work/v1alpha2"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/hub"
	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/interpreter"
	"github.com/navarch-io/navarch/pkg/internal/interpreter/registry"
	"github.com/navarch-io/navarch/pkg/internal/kube/loop"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/claim"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/render"
)

// worksOf returns a binding's Works, once the cache shows this process's writes to them. It gets each Work through the
// client, because a list through the client would wait for the writes of all other bindings too.
func (c *Controller) worksOf(ctx context.Context, binding client.ObjectKey) (map[string]*workv1alpha1.Work, error) {
	listed, err := hub.WorksOf(ctx, c.Hub.Cache, binding)
	if err != nil {
		return nil, err
	}
	created, _ := c.created.Get(binding)
	keys := sets.New(created...)
	for _, work := range listed {
		keys.Insert(client.ObjectKeyFromObject(work))
	}
	for key := range keys {
		if _, err := loop.Peek[workv1alpha1.Work](ctx, c.Hub.Client, key); err != nil {
			return nil, err
		}
	}
	c.created.Delete(binding)
	return hub.WorksOf(ctx, c.Hub.Cache, binding)
}

// gather reads what a binding's plan depends on.
func (c *Controller) gather(ctx context.Context, binding *hub.Binding, works map[string]*workv1alpha1.Work) (*render.Input, *lookups, error) {
	key := client.ObjectKeyFromObject(binding)
	in := &render.Input{Binding: binding, Members: map[string]render.Member{}, FailingOver: c.Hub.Bindings.FailingOver(ctx, binding)}
	members := sets.New[string]()
	for _, share := range names.Targets(&binding.Spec) {
		members.Insert(share.Name)
	}
	// Only a move can wait for the state of a member, or for the report of one of the binding's own Works.
	moving := !members.IsSuperset(sets.KeySet(works))
	if moving {
		c.awaited.Add(key, progressOf(key))
	}
	for member := range members.Union(sets.KeySet(works)) {
		if moving {
			c.awaited.Add(key, clusterRef(member))
		}
		cluster, clusterErr := c.Hub.Clusters.Get(ctx, member)
		pause, pauseErr := c.Hub.Clusters.Pause(ctx, member)
		if err := errors.Join(clusterErr, pauseErr); err != nil {
			return nil, nil, err
		}
		in.Members[member] = render.Member{Cluster: cluster, Paused: pause != nil, Work: works[member]}
	}
	in.Blocked = c.loadTemplate(ctx, in)

	l := &lookups{ctx: ctx, c: c, in: in, templates: map[names.Ref]prerequisite{}}
	l.crds = sync.OnceValues(l.findSentCRDs)
	in.Lookups = l
	if in.Blocked == nil {
		in.Blocked = l.loadWorkloads()
	}
	return in, l, nil
}

// loadTemplate adds the template to the input, and says why it cannot be rendered, if so.
func (c *Controller) loadTemplate(ctx context.Context, in *render.Input) *names.Blocked {
	kind, template, err := c.Templates.Get(ctx, in.Ref())
	switch uid := in.Binding.Spec.Resource.UID; {
	case registry.IsTransient(err):
		// The first list of the kind queues the binding.
		return render.CatchingUp()
	case err != nil:
		return &names.Blocked{Reason: render.ReasonNoTemplate, Message: "its template cannot be read: " + err.Error()}
	case template == nil || uid != "" && template.UID != uid:
		return &names.Blocked{Reason: render.ReasonNoTemplate, Message: "its template does not exist"}
	}
	rule, ruleErr := c.Hub.Rules.For(ctx, kind.GroupVersionKind())
	policies, err := hub.OverridesFor(ctx, c.Hub.Cache, template.Ref.Namespace, client.UnsafeDisableDeepCopy)
	in.Template = template.Unpack()
	if err = cmp.Or(ruleErr, err); err == nil {
		err = in.SetTemplate(in.Template, rule, policies)
	}
	if err != nil {
		return blockedBy(render.ReasonLoadFailed, err)
	}
	if mark := claim.MarkOn(in.Binding); in.Blocked == nil && mark.Held() {
		return c.missingOverrides(ctx, mark.Policy)
	}
	// A template with no policy, such as a dependency, has not waited for this in the claim stage.
	if in.Blocked == nil && c.Outcomes.Applies.Wait(c.Hub.Clock.Now(), in.Ref()) > 0 {
		return &names.Blocked{Reason: render.ReasonNotSynced, Message: "the apply that wrote its template may not have finished"}
	}
	return in.Blocked
}

// missingOverrides keeps a template from its members while an override that its policy depends on does not exist.
func (c *Controller) missingOverrides(ctx context.Context, key client.ObjectKey) *names.Blocked {
	var why string
	policy, err := hub.GetPolicy(ctx, c.Hub.Cache, key)
	if policy != nil {
		why, err = hub.AwaitedOverrides(ctx, c.Hub.Cache, policy)
	}
	switch {
	case err != nil:
		return blockedBy(render.ReasonLoadFailed, err)
	case why != "":
		return &names.Blocked{Reason: render.ReasonMissingOverrides, Message: why}
	}
	return nil
}

// lookups implements render.Lookups for one reconcile. It finds the objects that the template refers to (dependencies.go),
// and those that its new content has to wait for (prerequisites.go).
type lookups struct {
	ctx context.Context
	c   *Controller
	in  *render.Input
	// needs are the template's dependencies, such as its ConfigMaps, that exist on the hub.
	needs []names.Ref
	// indirect is set if some of them are those of another workload, which the template names.
	indirect bool
	// steerings are nil until they have been looked for.
	steerings []steering
	// templates are the prerequisites, which are read once for all the members.
	templates map[names.Ref]prerequisite
	// crds returns the CRDs that policies send, which are also read once.
	crds func() ([]sentCRD, error)
	// delaysRollout is set once a member's turn in the rollout has had to wait.
	delaysRollout bool
}

func (l *lookups) NewWork(member string) (*workv1alpha1.Work, error) {
	ref, key := l.in.Ref(), client.ObjectKeyFromObject(l.in.Binding)
	candidates := names.Work(ref)
	// Of two templates whose usual names collide, the one that has the usual binding name gets the usual Work name in every member.
	if own := names.Binding(ref); len(own) > 1 && key.Name == own[1] {
		candidates = candidates[len(candidates)-1:]
	}
	work, err := hub.FindWork(l.ctx, l.c.Hub.Client, ref, member, candidates)
	if err != nil {
		return nil, err
	}
	owner, bound := names.BindingOf(work)
	handWritten := !bound && work.Annotations[v1alpha1.RevisionAnnotation] == ""
	if work.ResourceVersion != "" && (!work.DeletionTimestamp.IsZero() || bound && owner != key || handWritten) {
		// This is an error so that it is retried: changes of that Work do not queue this binding.
		return nil, fmt.Errorf("the Work %s/%s has this object already", work.Namespace, work.Name)
	}
	created, _ := l.c.created.Get(key)
	l.c.created.Set(key, append(slices.Clip(created), client.ObjectKeyFromObject(work)))
	return work, nil
}

func (l *lookups) Autoscaled() (bool, error) {
	ref := l.in.Ref()
	l.await(names.NewRef(interpreter.Autoscaler, ref.Namespace, ""))
	return l.c.Autoscaled(l.ctx, ref)
}

func (l *lookups) Prerequisites(member string, stored, want *workv1alpha1.Work, made render.Copy) (*names.Blocked, error) {
	if err := cmp.Or(l.setNeeds(member, stored, want, made), l.setSteered(member, want)); err != nil {
		return nil, err
	}
	return l.delayingWork(member, stored, want)
}

func (l *lookups) Neighbours() ([]*hub.Binding, error) {
	var list workv1alpha2.ResourceBindingList
	err := l.c.Hub.Cache.List(l.ctx, &list, client.InNamespace(l.in.Ref().Namespace), client.UnsafeDisableDeepCopy)
	return hub.Pointers(list.Items), err
}
