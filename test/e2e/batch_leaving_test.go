package e2e

import (
	"context"

	clusterv1alpha1 "github.com/karmada-io/api/cluster/v1alpha1"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"
	"github.com/onsi/gomega/gexec"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

var _ = Describe("A Job whose member leaves", func() {
	var ns string
	BeforeEach(func(ctx SpecContext) {
		ns = fleet.Namespace(ctx)
		DeferCleanup(func(ctx SpecContext) {
			if joined, _ := Exists[clusterv1alpha1.Cluster](ctx, hub, "", m3.Name); !joined {
				fleet.Join(ctx, m3)
			}
			fleet.Untaint(ctx)
		})
	})
	// start makes a Job whose Pods run until they are told to succeed.
	start := func(ctx context.Context, parallelism, completions int32) {
		job := newJob(ns, "work")
		job.Spec.Parallelism, job.Spec.Completions, job.Spec.Template.Annotations = &parallelism, &completions, map[string]string{outcome: "run"}
		hub.Make(ctx, job)
		Await(ctx, hub, ns, "work", func(g Gomega, j *batchv1.Job) { g.Expect(j.Status.Active).To(Equal(parallelism)) })
	}
	finishPod := func(ctx context.Context, member *Cluster) {
		GinkgoHelper()
		pod := firstRunningPod(ctx, member, ns, "work")
		member.Merge(ctx, pod, `{"metadata":{"annotations":{%q:"succeed"}}}`, outcome)
		Eventually(ctx, func(g Gomega) bool {
			g.Expect(client.IgnoreNotFound(member.Get(ctx, client.ObjectKeyFromObject(pod), pod))).To(Succeed())
			left, _ := Exists[corev1.Pod](ctx, member, ns, pod.Name)
			return left && pod.Status.Phase == corev1.PodRunning
		}).Should(BeFalse())
	}
	awaitSucceeded := func(ctx context.Context, count int32) {
		GinkgoHelper()
		Await(ctx, hub, ns, "work", func(g Gomega, j *batchv1.Job) { g.Expect(j.Status.Succeeded).To(Equal(count)) })
	}
	awaitComplete := func(ctx context.Context, count int32) {
		GinkgoHelper()
		Await(ctx, hub, ns, "work", func(g Gomega, j *batchv1.Job) {
			g.Expect(j.Status.Conditions).To(ContainElement(HaveField("Type", batchv1.JobComplete)))
			g.Expect(j.Status.Succeeded).To(Equal(count))
		})
	}

	It("is waited for by an unjoin, and its finished share still counts", func(ctx SpecContext) {
		hub.Make(ctx, newPolicy(ns, "all", divided(1, 1, 1), jobs))
		start(ctx, 3, 3)
		Expect(fleet.Navarch(ctx, "unjoin", m3.Name, "--dry-run").OK()).To(MatchRegexp(`Running batch workloads to wait for \(1\):\n  Job \S+/work`))
		Expect(fleet.Navarch(ctx, "unjoin", m3.Name, "--dry-run", "--force").OK()).To(ContainSubstring("that --force does not wait for"))
		Expect(fleet.Navarch(ctx, "unjoin", m3.Name, "--yes", "--keep-workloads", "--wait=1ms").Fails()).To(ContainSubstring("is still running batch workloads, such as Job " + ns + "/work"))
		session := fleet.Navarch(ctx, "unjoin", m3.Name, "--yes").Start()
		Eventually(ctx, session).Should(gbytes.Say("Waiting for the running batch workloads"))
		finishPod(ctx, m3)
		Eventually(ctx, session).Should(gexec.Exit(0))

		finishPod(ctx, m1)
		finishPod(ctx, m2)
		awaitComplete(ctx, 3)
	})

	It("runs the rest of a share in a member that has finished its own, after a forced drain", func(ctx SpecContext) {
		placement := divided(1, 1, 1)
		placement.ClusterAffinity = on(m1, m3).ClusterAffinity
		hub.Make(ctx, newPolicy(ns, "all", placement, jobs))
		start(ctx, 2, 4)
		finishPod(ctx, m3)
		awaitSucceeded(ctx, 1)
		Expect(fleet.Navarch(ctx, "drain", m3.Name, "--force", "--yes").OK()).To(ContainSubstring("/work would"))
		first := Get[batchv1.Job](ctx, Default, m1, ns, "work")
		finishPod(ctx, m1)
		finishPod(ctx, m1)

		Await(ctx, m1, ns, "work", func(g Gomega, j *batchv1.Job) {
			g.Expect(j.UID).NotTo(Equal(first.UID))
			g.Expect(j.Spec.Completions).To(HaveValue(BeEquivalentTo(1)))
		})
		finishPod(ctx, m1)
		awaitComplete(ctx, 4)
	})

	It("runs the rest of a share in a member that has none, after a forced unjoin", func(ctx SpecContext) {
		hub.Make(ctx, newPolicy(ns, "all", divided(2, 1, 2), jobs))
		start(ctx, 2, 4)
		Expect(shares(Get[Binding](ctx, Default, hub, ns, "work-job"))).To(Equal(map[string]int32{m1.Name: 1, m3.Name: 1}))
		finishPod(ctx, m3)
		awaitSucceeded(ctx, 1)
		fleet.Navarch(ctx, "unjoin", m3.Name, "--force", "--yes").OK()

		Expect(Await[batchv1.Job](ctx, m2, ns, "work").Spec.Completions).To(HaveValue(BeEquivalentTo(1)))
		for _, member := range []*Cluster{m2, m1, m1} {
			finishPod(ctx, member)
		}
		awaitComplete(ctx, 4)
	})
})
