package e2e

import (
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"regexp"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

// running is what a member has of one object.
type running struct {
	Replicas int32
	Image    string
}

// runningIn reads the members themselves. Keys are "object member".
func runningIn(ctx context.Context, g Gomega, ns string) map[string]running {
	found := map[string]running{}
	for _, member := range fleet.Members {
		exists, err := Exists[appsv1.Deployment](ctx, member, ns, "web")
		g.Expect(err).NotTo(HaveOccurred())
		if exists {
			d := Get[appsv1.Deployment](ctx, g, member, ns, "web")
			found["Deployment "+ns+"/web "+member.Name] = running{*d.Spec.Replicas, d.Spec.Template.Spec.Containers[0].Image}
		}
		exists, err = Exists[corev1.ConfigMap](ctx, member, ns, "settings")
		g.Expect(err).NotTo(HaveOccurred())
		if exists {
			found["ConfigMap "+ns+"/settings "+member.Name] = running{}
		}
	}
	return found
}

var addedImage = regexp.MustCompile(`(?m)^\+[ -]+image: (\S+)$`)

// after is what members would run if a plan came true.
func (p planned) after(before map[string]running) map[string]running {
	after := maps.Clone(before)
	for _, change := range p.Changes {
		key := change.Object + " " + change.Member
		next := after[key]
		if change.ReplicasAfter != nil {
			next.Replicas = *change.ReplicasAfter
		}
		if image := addedImage.FindStringSubmatch(change.Diff); image != nil {
			next.Image = image[1]
		}
		after[key] = next
		if change.Action == "Remove" || change.Action == "MoveOut" {
			delete(after, key)
		}
	}
	return after
}

// application is the state of a random walk.
type application struct {
	replicas, version   int
	placement, override string
	propagateDeps       bool
}

func (a *application) vary(random *rand.Rand) {
	pick := func(options ...string) string { return options[random.IntN(len(options))] }
	some := func() string {
		return pick("member1", "member2", "member3", "member1, member2", "member2, member3", "member1, member2, member3")
	}
	weight := func(member string) string {
		return fmt.Sprintf("{targetCluster: {clusterNames: [%s]}, weight: %d}", member, 1+random.IntN(5))
	}
	if random.IntN(3) > 0 {
		a.placement = strings.Join([]string{
			pick("clusterAffinity: {clusterNames: ["+some()+"]}", "clusterAffinity: {}",
				"clusterAffinities: [{affinityName: a, clusterNames: [typo]}, {affinityName: b, clusterNames: ["+some()+"]}]"),
			pick("spreadConstraints: []", "spreadConstraints: []", "spreadConstraints: [{maxGroups: 1}]", "spreadConstraints: [{minGroups: 2, maxGroups: 2}]"),
			"replicaScheduling: " + pick("{replicaSchedulingType: Duplicated}", "{replicaDivisionPreference: Aggregated}",
				"{weightPreference: {dynamicWeight: AvailableReplicas}}",
				"{weightPreference: {staticWeightList: ["+weight("member1")+", "+weight("member2")+", "+weight("member3")+"]}}"),
		}, ", ")
	}
	if random.IntN(2) == 0 {
		a.replicas = random.IntN(8)
	}
	if random.IntN(3) == 0 {
		a.version++
	}
	if random.IntN(3) == 0 {
		a.override = plannedOverride(some(), "{imageOverrider: [{component: Registry, operator: replace, value: "+pick("a.example", "b.example")+"}]}")
	}
	a.propagateDeps = a.propagateDeps != (random.IntN(4) == 0)
}

func (a *application) files() string {
	return a.override + plannedPolicy(fmt.Sprintf("propagateDeps: %t, placement: {%s}", a.propagateDeps, a.placement)) +
		plannedDeployment(a.replicas, fmt.Sprintf(`containers: [{name: main, image: "app:%d", envFrom: [{configMapRef: {name: settings}}]}]`, a.version))
}

var _ = DescribeTable("navarch plan equals what then happens, over a random walk of edits", func(ctx SpecContext, seed uint64, steps int) {
	ns := fleet.Namespace(ctx)
	// Quotas make each member's capacity exact, whatever other specs have left on its Nodes.
	quotas := map[string]int32{m1.Name: 61, m2.Name: 37, m3.Name: 19}
	for _, member := range fleet.Members {
		hard := corev1.ResourceList{corev1.ResourcePods: *resource.NewQuantity(int64(quotas[member.Name]), resource.DecimalSI)}
		member.Make(ctx, &corev1.ResourceQuota{ObjectMeta: named(ns, "room"), Spec: corev1.ResourceQuotaSpec{Hard: hard}})
	}
	hub.Make(ctx, newConfigMap(ns, "settings", "v"))
	app, random := &application{replicas: 3, placement: "clusterAffinity: {clusterNames: [member1]}"}, rand.New(rand.NewPCG(seed, 0))
	// applied is the last applied version of each document. They are edited one at a time, so that the manager acts between any two edits.
	applied, changes := map[string]bool{}, 0

	for step := range steps {
		documents := strings.SplitAfter(app.files(), "---\n")
		for _, document := range documents {
			if document == "" || applied[document] {
				continue
			}
			By(fmt.Sprintf("step %d: %s", step, document))
			before := runningIn(ctx, Default, ns)
			plan := planOf(ctx, document, "-n", ns)
			hub.Kubectl(ctx, "apply", "-n", ns, "-f", "-").Stdin(document).OK()
			if step > 0 || len(plan.Changes) > 0 {
				Eventually(ctx, func(g Gomega) {
					g.Expect(Get[Binding](ctx, g, hub, ns, "web-deployment").Spec.GracefulEvictionTasks).To(BeEmpty())
					g.Expect(runningIn(ctx, g, ns)).To(Equal(plan.after(before)), "%v", plan.rows())
					explained := explanationOf(ctx, "deploy/web", "-n", ns)
					g.Expect(explained.Placement).NotTo(ContainSubstring("has not written this placement"))
					for _, member := range explained.Members {
						g.Expect(member.Room).To(Equal(quotas[member.Name]-member.Share), "the room in %s", member.Name)
					}
					g.Expect(planOf(ctx, document, "-n", ns).rows()).To(BeEmpty())
				}).WithPolling(500 * time.Millisecond).Should(Succeed())
			}
			changes += len(plan.Changes)
		}
		clear(applied)
		for _, document := range documents {
			applied[document] = true
		}
		app.vary(random)
	}
	Expect(changes).To(BeNumerically(">", steps))
},
	Entry(nil, uint64(1), 5),
	Entry(nil, Label("long"), uint64(2), 15),
	Entry(nil, Label("long"), uint64(3), 15),
)
