package e2e

import (
	"context"
	"fmt"
	"strings"

	policyv1alpha1 "github.com/karmada-io/api/policy/v1alpha1"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
)

// plotLabel marks the Nodes of one spec, with its namespace.
const plotLabel = "e2e.navarch.io/plot"

// plot is a namespace with its own Nodes, so that a spec knows all the capacity that its workloads have.
type plot struct {
	ns    string
	nodes map[*Cluster][]*corev1.Node
}

func newPlot(ctx context.Context) *plot {
	p := &plot{ns: fleet.Namespace(ctx), nodes: map[*Cluster][]*corev1.Node{}}
	DeferCleanup(func(ctx SpecContext) {
		for _, kind := range []client.Object{&appsv1.Deployment{}, &batchv1.Job{}} {
			Expect(hub.DeleteAllOf(ctx, kind, client.InNamespace(p.ns), client.PropagationPolicy(metav1.DeletePropagationBackground))).To(Succeed())
		}
		for member := range p.nodes {
			// Delete the Pods first. On a deleted Node they would stay for a minute.
			Eventually(ctx, func(g Gomega) {
				g.Expect(member.DeleteAllOf(ctx, &corev1.Pod{}, client.InNamespace(p.ns), client.GracePeriodSeconds(0))).To(Succeed())
				g.Expect(p.pods(ctx, g, member)).To(BeEmpty())
			}).Should(Succeed())
			Expect(member.DeleteAllOf(ctx, &corev1.Node{}, client.MatchingLabels{plotLabel: p.ns})).To(Succeed())
			p.nodes[member] = nil
		}
		p.awaitReported(ctx)
	})
	return p
}

// amountsOf reads "cpu=8 memory=1Gi".
func amountsOf(text string) corev1.ResourceList {
	list := corev1.ResourceList{}
	for _, field := range strings.Fields(text) {
		name, amount, _ := strings.Cut(field, "=")
		list[corev1.ResourceName(name)] = resource.MustParse(amount)
	}
	return list
}

// add makes Nodes, and returns the last.
func (p *plot) add(ctx context.Context, member *Cluster, count int, allocatable string, edits ...func(*corev1.Node)) (node *corev1.Node) {
	GinkgoHelper()
	for range count {
		name, amounts := fmt.Sprintf("%s-%d", p.ns, len(p.nodes[member])+1), amountsOf("pods=110 memory=64Gi "+allocatable)
		node = &corev1.Node{
			ObjectMeta: metav1.ObjectMeta{
				Name: name, Labels: map[string]string{plotLabel: p.ns, corev1.LabelHostname: name}, Annotations: map[string]string{"kwok.x-k8s.io/node": "fake"},
			},
			Status: corev1.NodeStatus{Capacity: amounts, Allocatable: amounts, Conditions: []corev1.NodeCondition{
				{Type: corev1.NodeReady, Status: corev1.ConditionTrue, LastHeartbeatTime: metav1.Now(), LastTransitionTime: metav1.Now()},
			}},
		}
		for _, edit := range edits {
			edit(node)
		}
		Expect(member.Create(ctx, node)).To(Succeed())
		p.nodes[member] = append(p.nodes[member], node)
	}
	return node
}

// awaitReported waits until the summaries have the plot's Nodes, and pass the checks.
func (p *plot) awaitReported(ctx context.Context, checks ...func(Gomega, *v1alpha1.Capacity)) {
	GinkgoHelper()
	for member, nodes := range p.nodes {
		awaitSummary(ctx, member, append(checks, func(g Gomega, summary *v1alpha1.Capacity) {
			var count int
			for _, pool := range summary.Pools {
				for _, group := range pool.Groups {
					if pool.Labels[plotLabel] == p.ns {
						count += int(group.Count)
					}
				}
			}
			g.Expect(count).To(Equal(len(nodes)))
		})...)
	}
}

func awaitSummary(ctx context.Context, member *Cluster, checks ...func(Gomega, *v1alpha1.Capacity)) *v1alpha1.Member {
	GinkgoHelper()
	return Await(ctx, hub, "karmada-es-"+member.Name, member.Name, func(g Gomega, m *v1alpha1.Member) {
		g.Expect(m.Status.Capacity).NotTo(BeNil())
		for _, check := range checks {
			check(g, m.Status.Capacity)
		}
	})
}

// showsFree checks that some group of Nodes has these resources free.
func showsFree(name corev1.ResourceName, amount string) func(Gomega, *v1alpha1.Capacity) {
	return func(g Gomega, summary *v1alpha1.Capacity) {
		g.Expect(summary.Pools).To(ContainElement(HaveField("Groups", ContainElement(HaveField("Free", HaveKeyWithValue(name, BeComparableTo(resource.MustParse(amount))))))))
	}
}

func (p *plot) confine(spec *corev1.PodSpec, limits string) {
	spec.NodeSelector, spec.Containers[0].Resources.Limits = map[string]string{plotLabel: p.ns}, amountsOf(limits)
}

func (p *plot) deployment(name string, replicas int32, limits string) *appsv1.Deployment {
	made := newDeployment(p.ns, name, replicas)
	p.confine(&made.Spec.Template.Spec, limits)
	return made
}

// pod is a Pod that Navarch did not deliver. If it names no Node, the member's scheduler places it.
func (p *plot) pod(name, node, limits string) *corev1.Pod {
	made := &corev1.Pod{ObjectMeta: named(p.ns, name), Spec: podTemplate(name).Spec}
	p.confine(&made.Spec, limits)
	made.Spec.NodeName = node
	return made
}

func (p *plot) pods(ctx context.Context, g Gomega, member *Cluster, options ...client.ListOption) []corev1.Pod {
	var list corev1.PodList
	g.Expect(member.List(ctx, &list, append(options, client.InNamespace(p.ns))...)).To(Succeed())
	return list.Items
}

// policy places the plot's Deployments and Jobs by available capacity.
func (p *plot) policy(preference policyv1alpha1.ReplicaDivisionPreference) *Policy {
	strategy := &policyv1alpha1.ReplicaSchedulingStrategy{ReplicaSchedulingType: policyv1alpha1.ReplicaSchedulingTypeDivided, ReplicaDivisionPreference: preference}
	if preference == policyv1alpha1.ReplicaDivisionPreferenceWeighted {
		strategy.WeightPreference = &policyv1alpha1.ClusterPreferences{DynamicWeight: policyv1alpha1.DynamicWeightByAvailableReplicas}
	}
	return newPolicy(p.ns, "by-room", policyv1alpha1.Placement{ReplicaScheduling: strategy}, deployments, jobs)
}

// awaitRunning waits until a Deployment has these shares, and the members run every replica.
func (p *plot) awaitRunning(ctx context.Context, name string, want map[string]int32) *Binding {
	GinkgoHelper()
	binding := Await(ctx, hub, p.ns, name+"-deployment", func(g Gomega, b *Binding) {
		g.Expect(shares(b)).To(Equal(want), "%v", b.Status.Conditions)
		g.Expect(b.Status.Conditions).To(haveCondition("Scheduled", metav1.ConditionTrue))
	})
	for _, member := range fleet.Members {
		if share := want[member.Name]; share > 0 {
			Await(ctx, member, p.ns, name, hasReady(share))
		}
	}
	return binding
}

// awaitRefused waits until a Deployment does not fit, for these reasons.
func (p *plot) awaitRefused(ctx context.Context, name string, reasons ...string) *Binding {
	GinkgoHelper()
	return Await(ctx, hub, p.ns, name+"-deployment", func(g Gomega, b *Binding) {
		for _, reason := range reasons {
			g.Expect(b.Status.Conditions).To(haveCondition("Scheduled", metav1.ConditionFalse, HaveField("Message", ContainSubstring(reason))))
		}
	})
}

func (p *plot) awaitWarning(ctx context.Context, name, reason, text string) {
	GinkgoHelper()
	Eventually(ctx, func(g Gomega) {
		g.Expect(hub.Events(ctx, g, p.ns, name, reason)).To(ContainElement(HaveField("Message", ContainSubstring(text))))
	}).Should(Succeed())
}
