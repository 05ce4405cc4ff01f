package e2e

import (
	"context"
	"encoding/json"
	"time"

	kstatus "github.com/fluxcd/cli-utils/pkg/kstatus/status"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"
	"github.com/onsi/gomega/gexec"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	apiwatch "k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
)

var _ = Describe("A staged rollout", func() {
	const name = "web-deployment"
	var ns string
	var web *appsv1.Deployment
	BeforeEach(func(ctx SpecContext) {
		ns = fleet.Namespace(ctx)
		web = newDeployment(ns, "web", 1)
	})
	// start has web healthy in every member, at its first revision.
	start := func(ctx context.Context, spec string) client.Object {
		GinkgoHelper()
		policy := newRolloutPolicy(ns, "careful", stagesDeployments+", "+spec)
		hub.Make(ctx, policy, newPolicy(ns, "all", on(), deployments), web)
		awaitStaged(ctx, ns, name, 1, "Complete")
		Await(ctx, hub, ns, "web", hasReady(3))
		return policy
	}

	It("stops a broken change at the canary and undoes it, with no write to the other members", func(ctx SpecContext) {
		policy := start(ctx, "stages: ["+canaryStage+"]")
		canary := imagesEverIn(m1, ns)
		untouched := map[*Cluster]string{}
		for _, member := range []*Cluster{m2, m3} {
			untouched[member] = Await(ctx, member, ns, "web", hasRolledOutImage("app:1")).Annotations[v1alpha1.ManifestHashAnnotation]
		}

		releaseImage(ctx, web, "app:broken", false)
		kubectl := hub.Kubectl(ctx, "-n", ns, "rollout", "status", "deploy/web").Start()
		// The deadline is cut only now, so that a slow machine cannot end the rollout before the canary has the change.
		Await(ctx, m1, ns, "web", runsImage("app:broken"))
		hub.Merge(ctx, policy, `{"spec":{"progressDeadline":"3s"}}`)
		Expect(navarchRollout(ctx, ns, "status", "deploy/web").Fails()).To(ContainSubstring("revision 2 failed in member1 (stage canary): it was not healthy within 3s"))
		Eventually(ctx, kubectl).Should(gexec.Exit(1))
		Expect(kubectl.Err).To(gbytes.Say("exceeded its progress deadline"))
		awaitStaged(ctx, ns, name, 2, "RolledBack", stagedMember(m1, v1alpha1.ProgressFailed))
		Eventually(ctx, canary).Should(Equal([]string{"app:1", "app:broken", "app:1"}))
		for member, hash := range untouched {
			Expect(Get[appsv1.Deployment](ctx, Default, member, ns, "web")).To(And(
				HaveField("Generation", int64(1)), HaveField("Annotations", HaveKeyWithValue(v1alpha1.ManifestHashAnnotation, hash))))
			Expect(workFor(ctx, Default, ns, name, member).Generation).To(Equal(int64(1)))
		}

		By("leaving the template as it was written, and saying so")
		template := Await(ctx, hub, ns, "web", runsImage("app:broken"), func(g Gomega, d *appsv1.Deployment) {
			g.Expect(d.Status.Conditions).To(ContainElement(HaveField("Message", ContainSubstring("the members are rolled back to revision 1"))))
		})
		Expect(template.Generation).To(Equal(web.Generation))
		Expect(kstatusOnHub(ctx, Default, "Deployment", ns, "web").Status).To(Equal(kstatus.FailedStatus))
		awaitEventSaying(ctx, ns, "web", "RolloutFailed", "member1")
		Expect(fleet.Navarch(ctx, "status", "deploy/web", "-n", ns).OK()).To(ContainSubstring("revision 2 failed in member1"))
		Expect(navarchRollout(ctx, ns, "history", "deploy/web").OK()).To(MatchRegexp(`(?s)1 +\S+ +Complete +member1,member2,member3.*2 +\S+ +RolledBack +0`))

		behind, _ := diffOf(ctx, fleet, 1, "deploy/web", "-n", ns)
		Expect(behind).To(MatchRegexp("web in member2: the member is behind the hub: a rollout keeps it at revision 1; .*revision 2 failed in member1"))

		Expect(navarchRollout(ctx, ns, "undo", "deploy/web").OK()).To(ContainSubstring("nothing to do"))

		By("scaling the old revision")
		template.APIVersion, template.Kind, template.ObjectMeta, template.Spec.Replicas = "apps/v1", "Deployment", named(ns, "web"), new(int32(2))
		file, err := json.Marshal(template)
		Expect(err).NotTo(HaveOccurred())
		plan := planOf(ctx, string(file), "-n", ns)
		Expect(plan.Changes).To(And(HaveLen(3), HaveEach(HaveField("Note", ""))))
		Expect(plan.Warnings).To(ContainElement(HaveField("Message", ContainSubstring("rolled back to revision 1, until its next change"))))
		hub.Merge(ctx, web, `{"spec":{"replicas":2}}`)
		Await(ctx, m1, ns, "web", runsImage("app:1"), hasReady(2))
		awaitStaged(ctx, ns, name, 2, "RolledBack")

		By("starting afresh with the next change")
		hub.Merge(ctx, policy, `{"spec":{"progressDeadline":"5m"}}`)
		releaseImage(ctx, web, "app:2", true)
		hub.Kubectl(ctx, "-n", ns, "rollout", "status", "deploy/web").OK()
		for _, member := range fleet.Members {
			hasRolledOutImage("app:2")(Default, Get[appsv1.Deployment](ctx, Default, member, ns, "web"))
		}
	})

	It("takes a good change through a soak, a gate and one member at a time, across a restart, and back by undo", func(ctx SpecContext) {
		start(ctx, "stages: [{name: canary, clusters: {clusterNames: [member1]}, soak: 1s}, {name: rest, approval: Manual, maxConcurrent: 50%, soak: 1s}]")
		others := imagesEverIn(m2, ns)
		for user, role := range map[string]string{"tess": "navarch:tenant", "ann": "navarch:approver"} {
			hub.Make(ctx, &rbacv1.RoleBinding{ObjectMeta: named(ns, user), RoleRef: rbacv1.RoleRef{Kind: "ClusterRole", Name: role}, Subjects: []rbacv1.Subject{{Kind: "User", Name: user}}})
		}
		Expect(planOf(ctx, plannedDeployment(1, "containers: [{name: main, image: 'app:2'}]"), "-n", ns).Changes).To(HaveExactElements(
			HaveField("Note", "staged: in stage canary of RolloutPolicy "+ns+"/careful"), HaveField("Note", HaveSuffix("once approved")), HaveField("Note", ContainSubstring("stage rest"))))

		By("approving a revision that is then superseded")
		navarchRollout(ctx, ns, "pause", "deploy/web", "--as", "tess").OK()
		Expect(hub.Kubectl(ctx, "-n", ns, "--as", "tess", "patch", "stagedrollout", name, "--type=merge", "-p", `{"metadata":{"ownerReferences":null}}`).Fails()).
			To(ContainSubstring("takes the right to delete it"))
		releaseImage(ctx, web, "app:2", true)
		awaitStaged(ctx, ns, name, 2, "Paused", stagedMember(m1, v1alpha1.ProgressPending))
		Expect(navarchRollout(ctx, ns, "approve", "deploy/web", "--as", "tess").Fails()).To(ContainSubstring("a separate right"))
		navarchRollout(ctx, ns, "approve", "deploy/web", "--as", "ann").OK()
		awaitStaged(ctx, ns, name, 2, "Paused", HaveField("Stages", ContainElement(HaveField("ApprovedBy", "ann"))))
		releaseImage(ctx, web, "app:3", true)
		awaitStaged(ctx, ns, name, 3, "Paused")
		Expect(navarchRollout(ctx, ns, "resume", "deploy/web", "--as", "ann").Fails()).To(ContainSubstring("forbidden"))
		navarchRollout(ctx, ns, "resume", "deploy/web", "--as", "tess").OK()
		following := navarchRollout(ctx, ns, "status", "deploy/web", "--as", "tess").Start()
		kubectl := hub.Kubectl(ctx, "-n", ns, "rollout", "status", "deploy/web").Start()
		awaitStaged(ctx, ns, name, 3, "AwaitingApproval")
		Eventually(ctx, following).Should(gbytes.Say(`member1 +3 +Passed\s+rest +AwaitingApproval`))
		Expect(navarchRollout(ctx, ns, "approve", "deploy/web", "--revision", "2").Fails()).To(ContainSubstring("its latest revision is 3, not 2"))
		Expect(navarchRollout(ctx, ns, "status", "deploy/web", "--timeout", "1s").Fails()).To(ContainSubstring("waits for approval of stage rest"))
		Expect(others()).To(Equal([]string{"app:1"}))
		Expect(kubectl).NotTo(gexec.Exit())

		By("approving this one while the manager is down")
		watch, err := hub.Watch(ctx, &v1alpha1.StagedRolloutList{}, client.InNamespace(ns))
		Expect(err).NotTo(HaveOccurred())
		defer watch.Stop()
		fleet.RestartManager(ctx, func() { navarchRollout(ctx, ns, "approve", "deploy/web", "--as", "ann", "--revision", "3").OK() })
		var soaked time.Time
		for done := false; !done; {
			var event apiwatch.Event
			Eventually(ctx, watch.ResultChan()).Should(Receive(&event))
			status := event.Object.(*v1alpha1.StagedRollout).Status
			if second := status.Members[1]; second.SoakingSince != nil {
				soaked = second.SoakingSince.Time
			}
			if third := status.Members[2]; third.UnreadySince != nil {
				Expect(status).To(stagedMember(m2, v1alpha1.ProgressPassed))
				Expect(third.UnreadySince.Time).To(BeTemporally(">=", soaked.Add(time.Second)))
			}
			done = status.Phase == v1alpha1.RolloutComplete
		}
		Expect(soaked).NotTo(BeZero())
		Eventually(ctx, following).Should(gexec.Exit(0))
		Eventually(ctx, kubectl).Should(gexec.Exit(0))
		Await(ctx, hub, ns, name, func(g Gomega, b *Binding) {
			g.Expect(b.Status.Conditions).To(haveCondition(v1alpha1.ConditionRolledOut, metav1.ConditionTrue))
		})

		By("undoing it, but not to a revision that never passed")
		Expect(navarchRollout(ctx, ns, "undo", "deploy/web", "--to-revision", "2").Fails()).To(ContainSubstring("cannot return to revision 2"))
		Expect(hub.Kubectl(ctx, "-n", ns, "patch", "stagedrollout", name, "--type=merge", "-p", `{"spec":{"undo":{"from":3,"to":2}}}`).Fails()).To(ContainSubstring("shows as Complete"))
		Expect(navarchRollout(ctx, ns, "undo", "deploy/web", "--as", "tess").OK()).To(ContainSubstring("revision 1"))
		Expect(navarchRollout(ctx, ns, "status", "deploy/web", "-o", "json").Fails()).To(ContainSubstring("revision 3 was undone"))
		Eventually(ctx, others).Should(Equal([]string{"app:1", "app:3", "app:1"}))
		Await(ctx, hub, ns, "web", runsImage("app:3"))
	})

	It("holds neither failover nor scaling, and gives a new member what its stage has", func(ctx SpecContext) {
		taintOutages(ctx)
		web.Spec.Replicas = new(int32(2))
		hub.Make(ctx, newRolloutPolicy(ns, "careful", stagesDeployments+", "+canaryThenGate), newPolicy(ns, "all", divided(4, 3, 2), deployments), web)
		awaitScheduled(ctx, ns, "web", scheduledAs{m1.Name: 1, m2.Name: 1})
		awaitStaged(ctx, ns, name, 1, "Complete")
		Await(ctx, hub, ns, "web", hasReady(2))
		added := imagesEverIn(m3, ns)
		releaseImage(ctx, web, "app:2", true)
		awaitStaged(ctx, ns, name, 2, "AwaitingApproval")

		By("losing a member that is held back")
		restore := fleet.Cut(m2, Refusing)
		Await(ctx, m3, ns, "web", hasReady(1))
		Await(ctx, hub, ns, name, func(g Gomega, b *Binding) {
			g.Expect(shares(b)).To(Equal(map[string]int32{"member1": 1, "member3": 1}))
			g.Expect(b.Spec.GracefulEvictionTasks).To(BeEmpty())
		})

		By("scaling both revisions")
		hub.Merge(ctx, web, `{"spec":{"replicas":5}}`)
		Await(ctx, m1, ns, "web", runsImage("app:2"), hasReady(3))
		Await(ctx, m3, ns, "web", hasReady(2))
		awaitStaged(ctx, ns, name, 2, "AwaitingApproval", stagedMember(m3, v1alpha1.ProgressPending))
		Expect(added()).To(Equal([]string{"app:1"}))

		navarchRollout(ctx, ns, "approve", "deploy/web").OK()
		awaitStaged(ctx, ns, name, 2, "Complete")
		Await(ctx, m3, ns, "web", hasRolledOutImage("app:2"))
		restore(ctx)
		AwaitGone[appsv1.Deployment](ctx, m2, ns, "web")
	})

	It("waits for an unreachable member beyond its deadline, or skips it if told to", func(ctx SpecContext) {
		policy := start(ctx, "progressDeadline: 1s, stages: ["+canaryStage+"]")
		restore := fleet.Cut(m1, Refusing)
		fleet.AwaitReady(ctx, m1, false)
		releaseImage(ctx, web, "app:2", true)
		awaitStaged(ctx, ns, name, 2, "WaitingForMember")
		Consistently(ctx, func(g Gomega) {
			g.Expect(Get[v1alpha1.StagedRollout](ctx, g, hub, ns, name).Status.Message).To(ContainSubstring("waits in stage canary for member1: the member is not ready"))
			runsImage("app:1")(g, Get[appsv1.Deployment](ctx, g, m2, ns, "web"))
		}).Should(Succeed())

		hub.Merge(ctx, policy, `{"spec":{"onUnreachable":"Skip","progressDeadline":"5m"}}`)
		awaitStaged(ctx, ns, name, 2, "Complete", stagedMember(m1, v1alpha1.ProgressSkipped))
		restore(ctx)
		Await(ctx, m1, ns, "web", runsImage("app:2"))
	})

	It("stages an override that comes together with its policy, and keeps a bounded history", func(ctx SpecContext) {
		image := func(tag string) string {
			return `overrideRules: [{targetCluster: {exclude: [member3]}, overriders: {imageOverrider: [{component: Tag, operator: replace, value: "` + tag + `"}]}}]`
		}
		hub.Make(ctx, newPolicy(ns, "all", on(), deployments), web)
		Await(ctx, hub, ns, "web", hasReady(3))
		Expect(navarchRollout(ctx, ns, "status", "deploy/web").Fails()).To(ContainSubstring("is not staged"))
		policy, held := newRolloutPolicy(ns, "careful", stagesDeployments+", revisionHistoryLimit: 2, "+canaryThenGate), imagesEverIn(m2, ns)
		override := newOverride(ns, "tag", "%s, %s", stagesDeployments, image("2"))
		fleet.RestartManager(ctx, func() { hub.Make(ctx, override, policy) })
		awaitStaged(ctx, ns, name, 2, "AwaitingApproval", stagedMember(m3, v1alpha1.ProgressUnchanged))
		Await(ctx, m1, ns, "web", runsImage("app:2"))

		By("adding a rule that makes no difference to its members")
		hub.Make(ctx, newOverride(ns, "elsewhere", "overrideRules: [{targetCluster: {clusterNames: [luna]}, overriders: {labelsOverrider: [{operator: add, value: {a: b}}]}}]"))
		awaitStaged(ctx, ns, name, 2, "AwaitingApproval", HaveField("ObservedTemplate", MatchRegexp(`^\S+ \S+ \S+$`)))

		By("superseding it")
		hub.Merge(ctx, override, `{"spec":{"overrideRules":[{"overriders":{"imageOverrider":[{"component":"Tag","operator":"replace","value":"3"}]}}]}}`)
		awaitStaged(ctx, ns, name, 3, "AwaitingApproval", stagedMember(m3, v1alpha1.ProgressPending))
		Expect(Get[appsv1.Deployment](ctx, Default, m2, ns, "web").Generation).To(Equal(int64(1)))
		navarchRollout(ctx, ns, "approve", "deploy/web").OK()
		Expect(awaitStaged(ctx, ns, name, 3, "Complete").History).To(HaveLen(2))
		Expect(held()).To(Equal([]string{"app:1", "app:3"}))
		revisions := revisionsOfRollout(ctx, Get[v1alpha1.StagedRollout](ctx, Default, hub, ns, name))
		Eventually(ctx, revisions).Should(HaveLen(2))

		By("taking the policy away")
		Expect(hub.Delete(ctx, override)).To(Succeed())
		awaitStaged(ctx, ns, name, 4, "AwaitingApproval")
		Expect(hub.Delete(ctx, policy)).To(Succeed())
		awaitStaged(ctx, ns, name, 4, "NoPolicy")
		Expect(navarchRollout(ctx, ns, "approve", "deploy/web").Fails()).To(ContainSubstring("no rollout policy selects it"))
		Expect(held()).To(Equal([]string{"app:1", "app:3"}))
		Expect(navarchRollout(ctx, ns, "resume", "deploy/web").OK()).To(ContainSubstring("revision 4 goes to every member at once"))
		Await(ctx, m2, ns, "web", runsImage("app:1"))
		Eventually(ctx, revisions).Should(BeEmpty())
		Eventually(ctx, func() string {
			return hub.Kubectl(ctx, "-n", ns, "get", "stagedrollouts,rolloutapprovals", "-o", "name").OK()
		}).Should(BeEmpty())
		Expect(workFor(ctx, Default, ns, name, m2).Annotations).NotTo(HaveKey(v1alpha1.StagedRevisionAnnotation))
	})

	DescribeTable("keeps what the old revision needs in every member, even once the hub has lost it", func(ctx SpecContext, propagated bool) {
		placement, old := newPolicy(ns, "all", on(m1, m2), deployments), newConfigMap(ns, "old", "1")
		placement.Spec.PropagateDeps = propagated
		if !propagated {
			hub.Make(ctx, newPolicy(ns, "settings", on(), configMaps))
		}
		hub.Make(ctx, newRolloutPolicy(ns, "careful", stagesDeployments+", "+canaryThenGate), placement, old, newConfigMap(ns, "new", "2"), mountConfigMap(web, "old"))
		awaitStaged(ctx, ns, name, 1, "Complete")
		Await(ctx, hub, ns, "web", hasReady(2))
		hub.Merge(ctx, web, `{"spec":{"template":{"spec":{"volumes":[{"name":"settings","configMap":{"name":"new"}}]}}}}`)
		awaitStaged(ctx, ns, name, 2, "AwaitingApproval")

		hub.Merge(ctx, placement, `{"spec":{"placement":{"clusterAffinity":null}}}`)
		Await(ctx, m3, ns, "web", hasReady(1))
		Expect(hub.Delete(ctx, old)).To(Succeed())
		AwaitGone[Binding](ctx, hub, ns, "old-configmap")
		Consistently(ctx, func(g Gomega) []string { return configMapHolders(ctx, g, ns, "old") }).Should(HaveLen(3))

		navarchRollout(ctx, ns, "approve", "deploy/web").OK()
		Eventually(ctx, func(g Gomega) []string { return configMapHolders(ctx, g, ns, "old") }).Should(BeEmpty())
	}, Entry("with propagateDeps", true), Entry("with a policy of its own", false))

	It("judges a Secret by the workload that uses it, and with Pause leaves a failure in place until it is retried", func(ctx SpecContext) {
		const staged = "key-secret"
		secret := &corev1.Secret{ObjectMeta: named(ns, "key"), StringData: map[string]string{"password": "first-password"}}
		web.Spec.Template.Spec.Containers[0].EnvFrom = []corev1.EnvFromSource{{SecretRef: &corev1.SecretEnvSource{LocalObjectReference: corev1.LocalObjectReference{Name: "key"}}}}
		policy := newRolloutPolicy(ns, "careful", "resourceSelectors: [{apiVersion: v1, kind: Secret}], onFailure: Pause, stages: [{name: canary, clusters: {clusterNames: [member1]}, soak: 10m}]")
		hub.Make(ctx, policy, newPolicy(ns, "all", on(m1, m2), deployments, coreSelector("Secret")), secret, web)
		awaitStaged(ctx, ns, staged, 1, "Complete")
		Await(ctx, m1, ns, "web", hasRolledOutImage("app:1"))
		Await(ctx, hub, ns, "web", hasReady(2))
		holds := func(password string) func(Gomega, *corev1.Secret) {
			return func(g Gomega, s *corev1.Secret) { g.Expect(string(s.Data["password"])).To(Equal(password)) }
		}

		hub.Merge(ctx, secret, `{"stringData":{"password":"second-password"}}`)
		awaitStaged(ctx, ns, staged, 2, "Progressing", stagedMember(m1, v1alpha1.ProgressSoaking))
		setOnePodReady(ctx, m1, ns, "web", corev1.ConditionFalse)
		Expect(awaitStaged(ctx, ns, staged, 2, "Failed").Message).To(ContainSubstring("turned unhealthy in the soak: for Deployment " + ns + "/web, which uses it"))
		holds("second-password")(Default, Get[corev1.Secret](ctx, Default, m1, ns, "key"))
		holds("first-password")(Default, Get[corev1.Secret](ctx, Default, m2, ns, "key"))
		Expect(hub.Kubectl(ctx, "-n", ns, "get", "stagedrollouts,resourcebindings,events", "-o", "json").OK()).NotTo(Or(ContainSubstring("-password"), ContainSubstring("c2Vjb25k")))

		navarchRollout(ctx, ns, "undo", "secret/key").OK()
		Await(ctx, m1, ns, "key", holds("first-password"))
		setOnePodReady(ctx, m1, ns, "web", corev1.ConditionTrue)
		hub.Merge(ctx, policy, `{"spec":{"stages":[{"name":"all"}]}}`)
		Expect(navarchRollout(ctx, ns, "resume", "secret/key").OK()).To(ContainSubstring("starts again, as revision 3"))
		Expect(navarchRollout(ctx, ns, "status", "secret/key").OK()).To(ContainSubstring("revision 3 is rolled out"))
		Await(ctx, m2, ns, "key", holds("second-password"))
	})

	It("does not start for the scale of a custom kind, and says in its status when it fails", func(ctx SpecContext) {
		crd := newCRD(ns+".example.com", "Pool")
		crd.Spec.Versions[0].Subresources.Scale = &apiextensionsv1.CustomResourceSubresourceScale{SpecReplicasPath: ".spec.size", StatusReplicasPath: ".status.size"}
		pools := serveKind(ctx, crd, m1, m2)
		pool := newCustom(pools, ns, "cache", "{size: 1, version: a}")
		policy := newRolloutPolicy(ns, "careful", "resourceSelectors: [{apiVersion: "+pools.APIVersion+", kind: Pool}], "+canaryThenGate)
		hub.Make(ctx, policy, newPolicy(ns, "all", on(m1, m2), pools), pool)
		awaitStaged(ctx, ns, "cache-pool", 1, "Complete")
		hub.Merge(ctx, pool, `{"spec":{"size":2}}`)
		awaitCustom(ctx, m2, pool, "spec", "{size: 2, version: a}")
		awaitStaged(ctx, ns, "cache-pool", 1, "Complete")

		reportCustom(ctx, m1, newCustom(pools, ns, "cache", "{}"), "{conditions: [{type: Ready, status: 'False'}]}")
		hub.Merge(ctx, pool, `{"spec":{"size":3,"version":"b"}}`)
		awaitCustom(ctx, m1, pool, "spec", "{size: 3, version: b}")
		awaitCustom(ctx, m2, pool, "spec", "{size: 3, version: a}")
		hub.Merge(ctx, policy, `{"spec":{"progressDeadline":"1s"}}`)
		awaitCustom(ctx, m1, pool, "spec", "{size: 3, version: a}")
		Eventually(ctx, func(g Gomega) any { return readCustom(ctx, g, hub, pool).Object["status"] }).Should(HaveKeyWithValue("conditions",
			ContainElement(And(HaveKeyWithValue("type", "Stalled"), HaveKeyWithValue("message", ContainSubstring("revision 2 failed in member1"))))))
	})
})
