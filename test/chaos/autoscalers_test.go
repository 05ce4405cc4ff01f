//go:build chaos

package chaos

import (
	"context"
	"encoding/json"
	"fmt"

	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
)

// drawForAutoscaled never deletes or scales the template, so the app must keep its autoscaledTotal replicas through the whole storm.
func (w *workload) drawForAutoscaled(a *app, roll int) action {
	switch {
	case roll < 40:
		return w.place(a)
	case roll < 55:
		return w.shift(a)
	case roll < 65:
		return w.override(a)
	case roll < 80:
		r := ref{pick(w.Rand, a.members), deploymentKind, w.namespace, a.name}
		return action{says: fmt.Sprintf("autoscale %s up by one in %s", a.name, r.cluster), run: func(ctx context.Context, fleet *Testbed) {
			if held := fleet.Checker.Now()[r]; held != nil {
				// The patch fails if the copy has just changed or the member is down. The autoscaler then skips this step.
				_ = fleet.autoscale(ctx, r, held, held.replicas+1)
			}
		}}
	}
	w.rewrite(a)
	// An apply would set the replicas too.
	template := a.template(w.namespace)
	pod, err := json.Marshal(a.pod("Always"))
	Expect(err).NotTo(HaveOccurred())
	return action{says: fmt.Sprintf("edit %s: %s %s", a.name, a.content, a.config), run: func(ctx context.Context, fleet *Testbed) {
		fleet.Hub.Merge(ctx, template, `{"spec": {"template": %s}}`, pod)
	}}
}

// load waits for an app's first shares, and has its autoscalers raise them to autoscaledTotal, out of proportion to the weights.
func (w *workload) load(a *app) action {
	template, members := ref{hubName, deploymentKind, w.namespace, a.name}, a.members
	return action{says: "put load on " + a.name, run: func(ctx context.Context, fleet *Testbed) {
		for i, member := range members {
			replicas := int32(4)
			if i == 0 {
				replicas += int32(autoscaledTotal - 4*len(members))
			}
			Eventually(ctx, func(g Gomega) {
				held := fleet.Checker.Now()[template.in(member)]
				g.Expect(held != nil && held.retained).To(BeTrue(), "%s is not left to its autoscaler", template.in(member))
				g.Expect(fleet.autoscale(ctx, template.in(member), held, max(replicas, held.replicas))).To(Succeed())
			}).Should(Succeed())
		}
	}}
}

func (f *Testbed) autoscale(ctx context.Context, r ref, held *fact, replicas int32) error {
	return f.Members[r.cluster].Patch(ctx, &appsv1.Deployment{ObjectMeta: r.meta()}, held.patch("", fmt.Sprintf(`"spec": {"replicas": %d}`, replicas)))
}
