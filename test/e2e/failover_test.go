package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	clusterv1alpha1 "github.com/karmada-io/api/cluster/v1alpha1"
	policyv1alpha1 "github.com/karmada-io/api/policy/v1alpha1"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"
)

const (
	outageTaintPolicy = `{apiVersion: policy.karmada.io/v1alpha1, kind: ClusterTaintPolicy, metadata: {name: outage}, spec: {
  addOnConditions: [{conditionType: Ready, operator: NotIn, statusValues: ["True"]}],
  removeOnConditions: [{conditionType: Ready, operator: In, statusValues: ["True"]}],
  taints: [{key: outage, effect: NoExecute}]}}`
	primaryThenBackup = "clusterAffinities: [{affinityName: primary, clusterNames: [member1]}, {affinityName: backup, clusterNames: [member2]}]"
)

// taintOutages gives members that are not ready a NoExecute taint, until the spec ends.
func taintOutages(ctx context.Context) {
	GinkgoHelper()
	policy := &policyv1alpha1.ClusterTaintPolicy{}
	Expect(yaml.UnmarshalStrict([]byte(outageTaintPolicy), policy)).To(Succeed())
	hub.Make(ctx, policy)
}

// failoverPolicy has every Deployment, Service and ConfigMap with a name, and the rest of its spec from YAML.
func failoverPolicy(namespace, name, spec string) *Policy {
	GinkgoHelper()
	policy := newPolicy(namespace, name, on(), Selector{APIVersion: "apps/v1", Kind: "Deployment", Name: name},
		Selector{APIVersion: "v1", Kind: "ConfigMap", Name: name}, Selector{APIVersion: "v1", Kind: "Service", Name: name})
	policy.Spec.Placement = policyv1alpha1.Placement{}
	Expect(yaml.UnmarshalStrict([]byte("{"+spec+"}"), &policy.Spec)).To(Succeed())
	return policy
}

// breakPodsIn keeps a Deployment's new Pods from getting ready in a member, until the result is called.
func breakPodsIn(ctx context.Context, member *Cluster, namespace, name string) (mend func()) {
	GinkgoHelper()
	policy := &policyv1alpha1.OverridePolicy{ObjectMeta: named(namespace, name+"-"+member.Name)}
	Expect(yaml.UnmarshalStrict(fmt.Appendf(nil, `{resourceSelectors: [{apiVersion: apps/v1, kind: Deployment, name: %s}], overrideRules: [{targetCluster: {clusterNames: [%s]},
		overriders: {plaintext: [{path: /spec/template/metadata/annotations, operator: add, value: {%s: unready}}]}}]}`, name, member.Name, outcome), &policy.Spec)).To(Succeed())
	hub.Make(ctx, policy)
	return func() { Expect(hub.Delete(ctx, policy)).To(Succeed()) }
}

// needingSettings is a Deployment that reads the ConfigMap "settings".
func needingSettings(deployment *appsv1.Deployment) *appsv1.Deployment {
	deployment.Spec.Template.Spec.Containers[0].EnvFrom = []corev1.EnvFromSource{{ConfigMapRef: &corev1.ConfigMapEnvSource{LocalObjectReference: corev1.LocalObjectReference{Name: "settings"}}}}
	return deployment
}

// unharmedIn waits for objects in a member, and returns a check that the member still has those same objects.
func unharmedIn(ctx context.Context, member *Cluster, objects ...client.Object) func(Gomega) {
	GinkgoHelper()
	uids := make([]types.UID, len(objects))
	read := func(g Gomega, i int) client.Object {
		there := objects[i].DeepCopyObject().(client.Object)
		g.Expect(member.Get(ctx, client.ObjectKeyFromObject(there), there)).To(Succeed(), "%T in %s", there, member.Name)
		return there
	}
	for i := range objects {
		Eventually(ctx, func(g Gomega) { uids[i] = read(g, i).GetUID() }).Should(Succeed())
	}
	return func(g Gomega) {
		for i := range objects {
			g.Expect(read(g, i).GetUID()).To(Equal(uids[i]), "%T %s in %s", objects[i], objects[i].GetName(), member.Name)
		}
	}
}

func awaitScheduledSaying(ctx context.Context, namespace, binding, text string) {
	GinkgoHelper()
	Await(ctx, hub, namespace, binding, func(g Gomega, b *Binding) {
		g.Expect(b.Status.Conditions).To(ContainElement(And(HaveField("Type", "Scheduled"), HaveField("Message", ContainSubstring(text)))))
	})
}

var _ = Describe("Cluster failover", func() {
	var ns string
	BeforeEach(func(ctx SpecContext) { ns = fleet.Namespace(ctx) })

	It("keeps what has nowhere to go, and an old copy with its dependencies until the replacement is healthy", func(ctx SpecContext) {
		pinned, web, settings := newDeployment(ns, "pinned", 1), needingSettings(newDeployment(ns, "web", 2)), newConfigMap(ns, "settings", "1")
		mend := breakPodsIn(ctx, m2, ns, "web")
		hub.Make(ctx, settings, pinned, web, failoverPolicy(ns, "pinned", "placement: {clusterAffinity: {clusterNames: [member1]}}, failover: {cluster: {purgeMode: Directly}}"),
			failoverPolicy(ns, "web", "propagateDeps: true, placement: {"+primaryThenBackup+"}"))
		stays, waits := unharmedIn(ctx, m1, pinned), unharmedIn(ctx, m1, web, settings)

		const tainted = "{apiVersion: cluster.karmada.io/v1alpha1, kind: Cluster, metadata: {name: member1}, spec: {taints: [{key: broken, effect: NoExecute}]}}"
		plan := planOf(ctx, tainted)
		Expect(plan.rows()).To(ContainElements("Deployment "+ns+"/web member1 MoveOut to member2, once its replacement is healthy", "ConfigMap "+ns+"/settings member2 MoveIn from member1"))
		Expect(plan.Warnings).To(ContainElement(And(HaveField("Object", HaveSuffix(ns+"/pinned")), HaveField("Message", ContainSubstring("no other member fits")))))

		Expect(fleet.Navarch(ctx, "taint", "member1", "broken:NoExecute").OK()).To(Equal("cluster/member1 tainted\n"))
		const why = "member1 is tainted broken:NoExecute, but keeps it, as no other member fits: 0 of 3 members fit: 2 are outside the cluster affinity"
		Expect(shares(awaitUnscheduled(ctx, ns, "pinned", "NoClusterFit", why))).To(Equal(scheduledAs{m1.Name: 1}))
		awaitEventSaying(ctx, ns, "pinned", "EvictWorkloadFromClusterFailed", why)
		Expect(fleet.Navarch(ctx, "explain", "-n", ns, "deployment/pinned").OK()).To(ContainSubstring("Failover: " + why))
		Expect(awaitScheduled(ctx, ns, "web", scheduledAs{m2.Name: 2}).Spec.GracefulEvictionTasks).To(ConsistOf(And(
			HaveField("FromCluster", m1.Name), HaveField("Reason", "TaintUntolerated"), HaveField("Producer", "TaintManager"),
			HaveField("PurgeMode", policyv1alpha1.PurgeModeGracefully), HaveField("Replicas", HaveValue(BeEquivalentTo(2))), HaveField("CreationTimestamp", Not(BeNil())))))
		Await[appsv1.Deployment](ctx, m2, ns, "web")
		Consistently(ctx, waits).Should(Succeed())

		mend()
		AwaitGone[appsv1.Deployment](ctx, m1, ns, "web")
		AwaitGone[corev1.ConfigMap](ctx, m1, ns, "settings")
		stays(Default)

		By("moving nothing back when the taint goes")
		fleet.Navarch(ctx, "taint", "member1", "broken-").OK()
		awaitScheduled(ctx, ns, "pinned", scheduledAs{m1.Name: 1})
		Expect(shares(Get[Binding](ctx, Default, hub, ns, "web-deployment"))).To(Equal(scheduledAs{m2.Name: 2}))
	})

	It("purges no copy directly while its replacement could not start", func(ctx SpecContext) {
		web := newDeployment(ns, "web", 2)
		hub.Make(ctx, web, failoverPolicy(ns, "web", "placement: {"+primaryThenBackup+"}, failover: {cluster: {purgeMode: Directly}}"))
		unharmed := unharmedIn(ctx, m1, web)
		broken := newOverride(ns, "broken", `overrideRules: [{targetCluster: {clusterNames: [member2]},
			overriders: {plaintext: [{path: /spec/none/such, operator: replace, value: 1}]}}]`)
		hub.Make(ctx, broken)
		resume := func(ctx SpecContext) {
			hub.Merge(ctx, &clusterv1alpha1.Cluster{ObjectMeta: named("", m2.Name)}, `{"metadata":{"annotations":{"navarch.io/paused":null}}}`)
		}
		DeferCleanup(resume)
		fleet.Navarch(ctx, "pause", m2.Name).OK()
		staysAs := func(why string) {
			GinkgoHelper()
			Await(ctx, hub, ns, "web-deployment", func(g Gomega, b *Binding) {
				g.Expect(b.Status.AggregatedStatus).To(ContainElement(HaveField("AppliedMessage", ContainSubstring(why))))
			})
			unharmed(Default)
		}

		fleet.Navarch(ctx, "taint", m1.Name, "broken:NoExecute").OK()
		staysAs("it stays while member2 is paused")
		resume(ctx)
		staysAs("it stays while member2 cannot be given its copy")
		Expect(hub.Delete(ctx, broken)).To(Succeed())
		Await[appsv1.Deployment](ctx, m2, ns, "web")
		Expect(Exists[appsv1.Deployment](ctx, m1, ns, "web")).To(BeFalse())
	})

	It("moves workloads off a dead member when their tolerations end, and deletes nothing there that was not replaced", func(ctx SpecContext) {
		const briefly = "clusterTolerations: [{key: outage, operator: Exists, effect: NoExecute, tolerationSeconds: %d}], "
		service := &corev1.Service{ObjectMeta: named(ns, "pinned"), Spec: corev1.ServiceSpec{Ports: []corev1.ServicePort{{Port: 80}}}}
		kept := []client.Object{newDeployment(ns, "pinned", 1), newConfigMap(ns, "pinned", "1"), service, newConfigMap(ns, "web", "1"), newDeployment(ns, "patient", 3)}
		hub.Make(ctx, append(kept, newDeployment(ns, "web", 6), newDeployment(ns, "solo", 2),
			failoverPolicy(ns, "pinned", "placement: {"+fmt.Sprintf(briefly, 1)+"clusterAffinity: {clusterNames: [member1]}}"),
			failoverPolicy(ns, "web", "placement: {"+fmt.Sprintf(briefly, 8)+"replicaScheduling: {}}"),
			failoverPolicy(ns, "patient", "placement: {"+fmt.Sprintf(briefly, 3600)+"replicaScheduling: {}}"),
			failoverPolicy(ns, "solo", "placement: {"+primaryThenBackup+`}, failover: {cluster: {purgeMode: Directly,
				statePreservation: {rules: [{aliasLabelName: example.com/ready, jsonPath: "{.readyReplicas}"}]}}}`))...)
		unharmed := unharmedIn(ctx, m1, kept...)
		breakPodsIn(ctx, m2, ns, "solo")
		Await(ctx, hub, ns, "web", hasReady(6))
		Await(ctx, hub, ns, "solo", hasReady(2))

		warnsOf := func(object, text string) OmegaMatcher {
			return ContainElement(And(HaveField("Object", HaveSuffix(object)), HaveField("Message", ContainSubstring(text))))
		}
		Expect(planOf(ctx, "", "--without", "member1").Warnings).To(warnsOf("member1", "In an outage nothing would move, as no ClusterTaintPolicy"))
		taintOutages(ctx)
		Expect(planOf(ctx, "", "--without", "member1").Warnings).To(warnsOf(ns+"/patient", "member1 is tainted outage:NoExecute, and keeps it until"))
		Expect(planOf(ctx, "", "--without", "member1,member2").Warnings).To(warnsOf("member2", "most members (2 of 3) look down"))

		restore := fleet.Cut(m1, Refusing)
		var taint corev1.Taint
		Await(ctx, hub, "", m1.Name, func(g Gomega, c *clusterv1alpha1.Cluster) {
			g.Expect(c.Spec.Taints).To(ContainElement(HaveField("Key", "outage"), &taint))
		})
		due := "keeps it until " + taint.TimeAdded.Add(time.Hour).UTC().Format(time.RFC3339)
		awaitScheduledSaying(ctx, ns, "patient-deployment", due)
		fleet.RestartManager(ctx, nil)
		awaitScheduled(ctx, ns, "web", scheduledAs{m2.Name: 3, m3.Name: 3})
		Expect(time.Since(taint.TimeAdded.Time)).To(BeNumerically(">=", 8*time.Second))
		awaitScheduledSaying(ctx, ns, "patient-deployment", due)
		Await(ctx, hub, ns, "web", hasReady(6))

		By("not waiting for a dead member to remove its copy, and handing over what it last said")
		Expect(Await[appsv1.Deployment](ctx, m2, ns, "solo").Labels).To(HaveKeyWithValue("example.com/ready", "2"))
		awaitUnscheduled(ctx, ns, "pinned", "NoClusterFit", "no other member fits")
		awaitScheduledSaying(ctx, ns, "web-configmap", "the old copy stays in member1 until that member is ready")

		restore(ctx)
		AwaitGone[appsv1.Deployment](ctx, m1, ns, "web")
		AwaitGone[appsv1.Deployment](ctx, m1, ns, "solo")
		Await(ctx, hub, ns, "web-configmap", func(g Gomega, b *Binding) {
			g.Expect(b.Spec).To(And(HaveField("Clusters", HaveLen(3)), HaveField("GracefulEvictionTasks", BeEmpty())))
		})
		Consistently(ctx, unharmed).Should(Succeed())
		Expect(Get[clusterv1alpha1.Cluster](ctx, Default, hub, "", m1.Name).Spec.Taints).To(BeEmpty())
	})

	It("stops evicting while most members look down, says so, and lets a drain through", func(ctx SpecContext) {
		hub.Make(ctx, newDeployment(ns, "web", 3), failoverPolicy(ns, "web", "placement: {replicaScheduling: {}}"))
		Await(ctx, hub, ns, "web", hasReady(3))
		taintOutages(ctx)
		restore := fleet.Cut(m1, Refusing)
		fleet.Cut(m2, Refusing)
		const stopped = "most members (2 of 3) look down at once"
		Await(ctx, hub, "", m2.Name, clusterSays("FailoverStopped", metav1.ConditionTrue, "MostMembersDown", stopped))
		awaitEventSaying(ctx, "default", m2.Name, "FailoverStopped", stopped)
		awaitScheduledSaying(ctx, ns, "web-deployment", stopped)

		By("waiting for the others when one has returned")
		restore(ctx)
		Consistently(ctx, func(g Gomega) {
			g.Expect(shares(Get[Binding](ctx, g, hub, ns, "web-deployment"))).To(Equal(scheduledAs{m1.Name: 1, m2.Name: 1, m3.Name: 1}))
		}, "4s").Should(Succeed())

		fleet.Navarch(ctx, "drain", "member2").Start()
		awaitScheduled(ctx, ns, "web", And(HaveLen(2), Not(HaveKey(m2.Name))))
		Await(ctx, hub, "", m2.Name, func(g Gomega, c *clusterv1alpha1.Cluster) {
			g.Expect(c.Status.Conditions).NotTo(ContainElement(HaveField("Type", "FailoverStopped")))
		})
	})

	It("evicts nothing from a member that rejects the hub's token, says so, and evicts once it stops answering", func(ctx SpecContext) {
		hub.Make(ctx, newDeployment(ns, "web", 3), failoverPolicy(ns, "web", "placement: {replicaScheduling: {}}"))
		Await(ctx, hub, ns, "web", hasReady(3))
		setToken := func(ctx context.Context, token string) {
			hub.Merge(ctx, &corev1.Secret{ObjectMeta: named(accountNamespace, m3.Name)}, `{"stringData":{"token":%q}}`, token)
		}
		token := hubToken(ctx, m3)
		DeferCleanup(func(ctx SpecContext) {
			setToken(ctx, token)
			m3.Link.Set(Open)
			fleet.AwaitReady(ctx, m3, true)
		})
		taintOutages(ctx)
		setToken(ctx, "revoked")
		awaitScheduledSaying(ctx, ns, "web-deployment", "only rejects Navarch's credential")
		Consistently(ctx, func(g Gomega) {
			g.Expect(shares(Get[Binding](ctx, g, hub, ns, "web-deployment"))).To(HaveKey(m3.Name))
		}, "5s").Should(Succeed())

		m3.Link.Set(Refusing)
		awaitScheduled(ctx, ns, "web", And(HaveLen(2), Not(HaveKey(m3.Name))))
	})

	It("follows conditions that others write with taints and remedies, and leaves a user's taint alone", func(ctx SpecContext) {
		const dns = "ServiceDomainNameResolutionReady"
		setCondition := func(ctx context.Context, status metav1.ConditionStatus) {
			Expect(retry.RetryOnConflict(retry.DefaultBackoff, func() error {
				c := Get[clusterv1alpha1.Cluster](ctx, Default, hub, "", m3.Name)
				c.Status.Conditions = slices.DeleteFunc(c.Status.Conditions, func(c metav1.Condition) bool { return c.Type == dns })
				if status != "" {
					c.Status.Conditions = append(c.Status.Conditions, metav1.Condition{Type: dns, Status: status, Reason: "Probed", LastTransitionTime: metav1.Now()})
				}
				return hub.Status().Update(ctx, c)
			})).To(Succeed())
		}
		DeferCleanup(func(ctx SpecContext) { setCondition(ctx, "") })
		has := func(taints, actions string) {
			GinkgoHelper()
			Await(ctx, hub, "", m3.Name, func(g Gomega, c *clusterv1alpha1.Cluster) {
				var listed []string
				for _, taint := range c.Spec.Taints {
					listed = append(listed, taint.ToString())
				}
				g.Expect(json.Marshal([][]string{listed, c.Status.RemedyActions})).To(MatchJSON("[" + taints + "," + actions + "]"))
			})
		}
		const remedy = `{apiVersion: remedy.karmada.io/v1alpha1, kind: Remedy, metadata: {name: dns}, spec: {actions: [TrafficControl],
  decisionMatches: [{clusterConditionMatch: {conditionType: ` + dns + `, operator: NotEqual, conditionStatus: "True"}}]}}`
		const both = "---\n" + remedy + `
---
{apiVersion: policy.karmada.io/v1alpha1, kind: ClusterTaintPolicy, metadata: {name: dns}, spec: {targetClusters: {clusterNames: [member3]},
  addOnConditions: [{conditionType: ` + dns + `, operator: In, statusValues: ["False"]}],
  removeOnConditions: [{conditionType: ` + dns + `, operator: In, statusValues: ["True"]}],
  taints: [{key: mine, value: theirs, effect: NoSchedule}, {key: dns, value: down, effect: NoSchedule}]}}`
		fleet.Navarch(ctx, "taint", "member3", "mine=1:NoSchedule").OK()
		hub.Kubectl(ctx, "apply", "-f", "-").Stdin(both).OK()
		DeferCleanup(func(ctx SpecContext) { hub.Kubectl(ctx, "delete", "--ignore-not-found", "-f", "-").Stdin(both).OK() })

		setCondition(ctx, metav1.ConditionFalse)
		has(`["mine=1:NoSchedule", "dns=down:NoSchedule"]`, `["TrafficControl"]`)
		setCondition(ctx, metav1.ConditionTrue)
		has(`["mine=1:NoSchedule"]`, "null")
		setCondition(ctx, metav1.ConditionFalse)
		has(`["mine=1:NoSchedule", "dns=down:NoSchedule"]`, `["TrafficControl"]`)
		hub.Kubectl(ctx, "delete", "-f", "-").Stdin(both).OK()
		has(`["mine=1:NoSchedule", "dns=down:NoSchedule"]`, "null")
	})
})
