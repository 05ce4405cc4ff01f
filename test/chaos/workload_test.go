//go:build chaos

package chaos

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// Some members have a foreign object of these names.
const contestedDeployment, contestedWidget = "pinned-contested", "widget-contested"

// fewestShared is the least count of a divided app that has any replicas.
const fewestShared = 8

var (
	appNames = []string{
		contestedDeployment, "pinned-staged", "duplicated-1", "duplicated-2", "weighted-1", "weighted-2", "weighted-staged", "dynamic-1",
		"single-1", "single-2", "standby-1", "standby-2", contestedWidget, "widget-1",
		"single-claim", "standby-kept", "standby-disposable", "autoscaled-1", "autoscaled-2", "indexed-1", "indexed-2",
	}
	// configNames are the ConfigMaps that the Deployments share as dependencies.
	configNames = []string{"config-1", "config-2", "config-3", "config-4", "config-5"}
)

// action is what a user does on the hub, or an autoscaler in a member.
type action struct {
	says          string
	apply, remove []*unstructured.Unstructured
	// run is for what is neither an apply nor a deletion. It may be nil.
	run func(context.Context, *Testbed)
}

func (a action) do(ctx context.Context, fleet *Testbed) {
	fleet.Hub.Apply(ctx, a.apply...)
	fleet.Hub.Remove(ctx, a.remove...)
	if a.run != nil {
		a.run(ctx, fleet)
	}
}

// workload draws actions. It never looks at the fleet, so a seed always gives the same ones.
type workload struct {
	*rand.Rand
	namespace string
	apps      []*app
	serial    int
}

func newWorkload(random *rand.Rand, namespace string) *workload {
	w := &workload{Rand: random, namespace: namespace}
	for _, name := range appNames {
		w.apps = append(w.apps, &app{name: name})
	}
	return w
}

func pick[T any](random *rand.Rand, items []T) T { return items[random.IntN(len(items))] }

func (w *workload) next() int {
	w.serial++
	return w.serial
}

// opening returns the actions that create everything.
func (w *workload) opening() (actions []action) {
	actions = append(actions, action{says: "stage rollouts, with a deadline that they can miss", apply: rolloutPolicies(w.namespace, "3s")})
	for _, name := range configNames {
		actions = append(actions, w.configure(name))
	}
	for _, a := range w.apps {
		actions = append(actions, w.create(a))
	}
	templates, policy := herdOf(w.namespace)
	actions = append(actions, action{says: "create the herd", apply: slices.Insert(templates, 0, policy)})
	for _, a := range w.apps {
		if styleOf(a.name) == autoscaled {
			actions = append(actions, w.load(a))
		}
	}
	return actions
}

func (w *workload) draw() action {
	switch a, roll := pick(w.Rand, w.apps), w.IntN(100); {
	case a.life == 0:
		return w.create(a)
	case styleOf(a.name) == indexed:
		return w.drawForJob(a, roll)
	case roll < 8:
		return w.configure(pick(w.Rand, configNames))
	case styleOf(a.name) == autoscaled:
		return w.drawForAutoscaled(a, roll)
	case roll < 18:
		return w.delete(a)
	case roll < 22 && a.policy != 0:
		return w.deletePolicy(a)
	case roll < 38 && styleOf(a.name) == weighted:
		return w.shift(a)
	case roll < 50:
		return w.place(a)
	case roll < 72 && styleOf(a.name) != widget:
		w.rescale(a)
		return w.write("scale", a)
	case roll >= 90 && stages[a.name] == nil:
		return w.override(a)
	default:
		if w.rewrite(a); stages[a.name] != nil && w.IntN(3) == 0 {
			a.content = fmt.Sprint(brokenImage, w.next())
		}
		return w.write("edit", a)
	}
}

// closing returns the actions after which every template should be in its members. Each gets a policy again and,
// if it is staged, a revision that will not be rolled back.
func (w *workload) closing() (actions []action) {
	actions = append(actions, action{says: "give rollouts time", apply: rolloutPolicies(w.namespace, "10m")})
	for _, a := range w.apps {
		if a.life != 0 && a.policy == 0 {
			actions = append(actions, w.place(a))
		}
		if a.life != 0 && stages[a.name] != nil {
			w.rewrite(a)
			actions = append(actions, w.write("edit", a))
		}
	}
	return actions
}

// clearing returns the actions that delete every template that has copies.
func (w *workload) clearing() (actions []action) {
	for _, a := range w.apps {
		if a.life != 0 {
			actions = append(actions, w.delete(a))
		}
		if a.claim != 0 {
			actions = append(actions, action{says: "delete the claim of " + a.name, remove: []*unstructured.Unstructured{a.volumeClaim(w.namespace)}})
		}
	}
	templates, _ := herdOf(w.namespace)
	return append(actions, action{says: "delete the herd", remove: templates})
}

func (w *workload) configure(name string) action {
	value := fmt.Sprint("value-", w.next())
	return action{says: "set " + name + " to " + value, apply: []*unstructured.Unstructured{configMap(w.namespace, name, value)}}
}

func (w *workload) create(a *app) action {
	a.life = w.next()
	w.rewrite(a)
	w.rescale(a)
	placed, written := w.place(a), w.write("create", a)
	var with []*unstructured.Unstructured
	switch {
	case mountsClaim(a.name) && a.claim == 0:
		a.claim = w.next()
		with = append(with, a.volumeClaim(w.namespace))
	case styleOf(a.name) == autoscaled:
		with = append(with, a.autoscaler(w.namespace))
	}
	return action{says: placed.says + ", and " + written.says, apply: slices.Concat(placed.apply, with, written.apply)}
}

func (w *workload) write(verb string, a *app) action {
	return action{says: fmt.Sprintf("%s %s: %s x%d %s", verb, a.name, a.content, a.replicas, a.config), apply: []*unstructured.Unstructured{a.template(w.namespace)}}
}

func (w *workload) rewrite(a *app) {
	a.content = fmt.Sprint("app:", w.next())
	if style := styleOf(a.name); style != widget && style != indexed && (a.config == "" || w.IntN(2) == 0) {
		a.config = pick(w.Rand, configNames)
	}
	// A former dependency stays until the new version is applied, which it never is where a foreign object has its name.
	if a.name == contestedDeployment {
		a.config = configNames[0]
	}
}

func (w *workload) rescale(a *app) {
	switch style := styleOf(a.name); {
	case style == autoscaled:
		a.replicas = autoscaledStart
	case style != single && style != standby && w.IntN(10) == 0:
		a.replicas = 0
	case style == weighted || style == dynamic:
		a.replicas = fewestShared + w.IntN(13)
	default:
		a.replicas = 1 + w.IntN(5)
	}
}

func (w *workload) place(a *app) action {
	count := 2 + w.IntN(len(memberNames)-1)
	switch style := styleOf(a.name); {
	case style == single:
		count = 1
	case style == standby:
		count = 2
	case a.name == contestedDeployment:
		// It can never be healthy where a foreign object has its name, so a move would rightly never end.
		count = len(memberNames)
	}
	a.members, a.weights, a.patience = nil, nil, w.IntN(3)
	for _, i := range w.Perm(len(memberNames))[:count] {
		a.members, a.weights = append(a.members, memberNames[i]), append(a.weights, 1+w.IntN(2))
	}
	return w.writePolicy("place", a)
}

// shift gives most of the replicas to one of the same members. The weights add up to the fewest replicas, so each member keeps one.
func (w *workload) shift(a *app) action {
	a.weights = slices.Repeat([]int{1}, len(a.members))
	a.weights[w.IntN(len(a.members))] += fewestShared - len(a.members)
	return w.writePolicy("shift", a)
}

func (w *workload) writePolicy(verb string, a *app) action {
	if a.policy == 0 {
		a.policy = w.next()
	}
	return action{says: fmt.Sprintf("%s %s on %v by %v", verb, a.name, a.members, a.weights), apply: []*unstructured.Unstructured{a.propagation(w.namespace)}}
}

func (w *workload) override(a *app) action {
	variant, first := fmt.Sprint("variant-", w.next()), w.IntN(len(memberNames)-1)
	policy := []*unstructured.Unstructured{a.override(w.namespace, variant, memberNames[first:first+2])}
	if w.IntN(4) == 0 {
		return action{says: "delete any override of " + a.name, remove: policy}
	}
	return action{says: fmt.Sprintf("override %s with %s in %v", a.name, variant, memberNames[first:first+2]), apply: policy}
}

func (w *workload) deletePolicy(a *app) action {
	policy := a.propagation(w.namespace)
	a.policy = 0
	return action{says: "delete the policy of " + a.name, remove: []*unstructured.Unstructured{policy}}
}

func (w *workload) delete(a *app) action {
	deletion := action{says: "delete " + a.name, remove: []*unstructured.Unstructured{a.template(w.namespace)}}
	a.life = 0
	switch {
	case a.claim != 0 && (disposable(a.name) || w.IntN(2) == 0):
		deletion.says, deletion.remove = deletion.says+" and its claim", append(deletion.remove, a.volumeClaim(w.namespace))
		a.claim = 0
	case styleOf(a.name) == autoscaled:
		deletion.remove = append(deletion.remove, a.autoscaler(w.namespace))
	}
	if a.policy != 0 && w.IntN(2) == 0 {
		deletion.says, deletion.remove = deletion.says+" after its policy", append(w.deletePolicy(a).remove, deletion.remove...)
	}
	return deletion
}
