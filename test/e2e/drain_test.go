package e2e

import (
	"time"

	clusterv1alpha1 "github.com/karmada-io/api/cluster/v1alpha1"
	workv1alpha2 "github.com/karmada-io/api/work/v1alpha2"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"
	"github.com/onsi/gomega/gexec"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
)

var _ = Describe("Emptying a member", func() {
	taintsOf := func(ctx SpecContext, member *Cluster) (listed []string) {
		for _, taint := range Get[clusterv1alpha1.Cluster](ctx, Default, hub, "", member.Name).Spec.Taints {
			listed = append(listed, taint.ToString())
		}
		return listed
	}

	It("cordons, taints and undoes both, and refuses what is no taint", func(ctx SpecContext) {
		say := func(args ...string) string { return fleet.Navarch(ctx, args...).OK() }
		Expect(say("cordon", "member3", "--dry-run")).To(Equal("cluster/member3 cordoned (dry run)\n"))
		Expect(say("cordon", "member3")).To(Equal("cluster/member3 cordoned\n"))
		Expect(say("cordon", "member3")).To(Equal("cluster/member3 already cordoned\n"))
		Expect(say("taint", "clusters", "member3", "a=1:NoSchedule", "a:PreferNoSchedule")).To(Equal("cluster/member3 tainted\n"))
		Expect(fleet.Navarch(ctx, "taint", "member3", "a=2:NoSchedule").Fails()).To(ContainSubstring("add --overwrite"))
		Expect(say("taint", "member3", "a=2:NoSchedule", "--overwrite")).To(Equal("cluster/member3 modified\n"))
		Expect(taintsOf(ctx, m3)).To(ConsistOf("cluster.karmada.io/unschedulable:NoSchedule", "a=2:NoSchedule", "a:PreferNoSchedule"))
		Expect(say("taint", "member3", "a-")).To(Equal("cluster/member3 untainted\n"))
		Expect(say("uncordon", "member3")).To(Equal("cluster/member3 uncordoned\n"))
		Expect(taintsOf(ctx, m3)).To(BeEmpty())
		Expect(fleet.Navarch(ctx, "taint", "member3", "a:Never").Fails()).To(ContainSubstring("end it with :NoSchedule"))
		Expect(fleet.Navarch(ctx, "drain", "member3", "--force").Stdin("n\n").Fails()).To(ContainSubstring("not confirmed"))
		Expect(fleet.Navarch(ctx, "drain", "typo").Fails()).To(ContainSubstring(`no member "typo"`))
	})

	It("drains at the eviction rate, waits for replacements, names what cannot move, and removes that only by force", func(ctx SpecContext) {
		// A drain affects everything in the member.
		Eventually(ctx, func(g Gomega) {
			var earlier workv1alpha2.ResourceBindingList
			g.Expect(hub.List(ctx, &earlier)).To(Succeed())
			g.Expect(earlier.Items).NotTo(ContainElement(HaveField("Spec.Clusters", ContainElement(HaveField("Name", m1.Name)))))
			var clusterWide workv1alpha2.ClusterResourceBindingList
			g.Expect(hub.List(ctx, &clusterWide)).To(Succeed())
			g.Expect(clusterWide.Items).NotTo(ContainElement(HaveField("Spec.Clusters", ContainElement(HaveField("Name", m1.Name)))))
		}).Should(Succeed())
		ns := fleet.Namespace(ctx)
		mend := breakPodsIn(ctx, m2, ns, "web")
		pinned, tolerant, web, settings := newDeployment(ns, "pinned", 1), newConfigMap(ns, "tolerant", "1"), needingSettings(newDeployment(ns, "web", 2)), newConfigMap(ns, "settings", "1")
		hub.Make(ctx, pinned, tolerant, web, settings, newDeployment(ns, "api", 3),
			failoverPolicy(ns, "pinned", "placement: {clusterAffinity: {clusterNames: [member1]}}"),
			failoverPolicy(ns, "tolerant", "placement: {clusterTolerations: [{operator: Exists}]}"),
			failoverPolicy(ns, "api", "placement: {replicaScheduling: {}}"),
			failoverPolicy(ns, "web", "propagateDeps: true, placement: {"+primaryThenBackup+"}"))
		stay, wait := unharmedIn(ctx, m1, pinned, tolerant), unharmedIn(ctx, m1, web, settings)
		Await(ctx, hub, ns, "api", hasReady(3))
		cannot := "2 objects cannot leave member1: ConfigMap " + ns + "/tolerant, Deployment " + ns + "/pinned"

		dryRun := fleet.Navarch(ctx, "drain", "member1", "--dry-run").Finish()
		Expect(dryRun).To(gexec.Exit(1))
		Expect(string(dryRun.Err.Contents())).To(ContainSubstring(cannot))
		Expect(string(dryRun.Out.Contents())).To(And(ContainSubstring("/web would leave"), Not(ContainSubstring("member1 drained"))))
		Expect(taintsOf(ctx, m1)).To(BeEmpty())

		began := time.Now()
		session := fleet.Navarch(ctx, "drain", "member1").Start()
		awaitScheduled(ctx, ns, "web", scheduledAs{m2.Name: 2})
		awaitScheduled(ctx, ns, "api", HaveLen(2))
		Expect(time.Since(began)).To(BeNumerically(">=", 2*time.Second), "two evictions at the default rate")
		Eventually(ctx, session).Should(gbytes.Say("Deployment " + ns + `/api has left \(\d+ of \d+ to go\)`))
		Expect(fleet.Navarch(ctx, "drain", "member1", "--timeout=1ms").Fails()).To(And(ContainSubstring(ns+"/web"), ContainSubstring("The drain continues")))
		Expect(session.ExitCode()).To(Equal(-1))
		wait(Default)
		mend()
		Eventually(ctx, session).Should(gexec.Exit(1))
		Expect(string(session.Out.Contents())).To(And(
			ContainSubstring("/web is leaving: waiting until it is healthy in member2:2"),
			ContainSubstring("/pinned cannot move: member1 is tainted navarch.io/drain:NoExecute, but keeps it, as no other member fits"),
			ContainSubstring("/tolerant cannot move: member1 is tainted navarch.io/drain:NoExecute, which the policy tolerates")))
		Expect(string(session.Err.Contents())).To(ContainSubstring(cannot))
		Expect(Exists[appsv1.Deployment](ctx, m1, ns, "web")).To(BeFalse())
		Expect(Exists[corev1.ConfigMap](ctx, m1, ns, "settings")).To(BeFalse())

		Expect(fleet.Navarch(ctx, "drain", "member1", "--force").Stdin("n\n").Fails()).To(ContainSubstring("not confirmed"))
		stay(Default)
		Expect(fleet.Navarch(ctx, "drain", "member1", "--force", "--yes", "-o", "json").OK()).To(MatchJSON(`{"member": "member1", "left": []}`))
		Expect(Exists[appsv1.Deployment](ctx, m1, ns, "pinned")).To(BeFalse())
		Expect(Exists[corev1.ConfigMap](ctx, m1, ns, "tolerant")).To(BeFalse())

		fleet.Navarch(ctx, "uncordon", "member1").OK()
		Await(ctx, m1, ns, "pinned", hasReady(1))
	})
})
