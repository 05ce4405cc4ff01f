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
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/hub/server"
	"github.com/navarch-io/navarch/pkg/internal/interpreter"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/render"
)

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
		case m.Spec.SyncMode == clusterv1alpha1.Pull:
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

// lacking returns the missing rights among those needed to measure capacity and to deliver the kinds in a member's Works.
func (e *examiner) lacking(ctx context.Context, m dialledMember) ([]server.Right, error) {
	var works workv1alpha1.WorkList
	if err := e.hub.List(ctx, &works, client.InNamespace(names.ExecutionNamespace(m.Name))); err != nil {
		return nil, e.hub.Explain(err)
	}
	rights := sets.New[server.Right]()
	for _, resource := range []string{"nodes", "pods", "resourcequotas", "namespaces"} {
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
