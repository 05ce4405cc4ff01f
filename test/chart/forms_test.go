//go:build chart

package chart

import (
	"fmt"

	clusterv1alpha1 "github.com/karmada-io/api/cluster/v1alpha1"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	rbacv1 "k8s.io/api/rbac/v1"

	. "github.com/navarch-io/navarch/test/harness"
)

var _ = Describe("The chart with high availability", Ordered, Label("ha"), func() {
	var r *Release
	BeforeAll(func(ctx SpecContext) {
		StartDNS(ctx)
		r = NewRelease("ha", "highAvailability=true", "apiServer.service.type=NodePort")
	})

	It("installs, and propagates through a NodePort", func(ctx SpecContext) {
		timed("Install time", func() { r.Helm(ctx, "install").OK() })
		r.Settle(ctx)
		for component, count := range map[string]int{"etcd": 3, "apiserver": 2, "controller-manager": 2, "manager": 2} {
			Expect(r.Pods(ctx, component)).To(HaveLen(count))
			Await(ctx, host, r.Namespace, "navarch-"+component, func(g Gomega, budget *policyv1.PodDisruptionBudget) {
				g.Expect(budget.Status.DisruptionsAllowed).To(BeEquivalentTo(1))
			})
		}
		r.Connect(ctx)
		Expect(r.Hub.Config.Host).To(ContainSubstring(NodeIP(ctx)))
		r.Join(ctx)
		r.Propagate(ctx)
	})

	It("goes on after the leading manager is killed", func(ctx SpecContext) { killLeader(ctx, r) })

	It("goes on without an etcd member and an API server", func(ctx SpecContext) {
		r.Kubectl(ctx, "scale", "statefulset/navarch-etcd", "--replicas=2").OK()
		Kill(ctx, r.Namespace, r.Pods(ctx, "apiserver")[0].Name)
		AwaitGone[corev1.Pod](ctx, host, r.Namespace, "navarch-etcd-2")
		r.Deliver(ctx, "degraded")
		r.Kubectl(ctx, "scale", "statefulset/navarch-etcd", "--replicas=3").OK()
		Eventually(ctx, r.Pods).WithArguments("etcd").Should(HaveLen(3))
		r.Settle(ctx)
	})

	It("upgrades", func(ctx SpecContext) { upgrade(ctx, r) })

	It("restores a backup, paused", func(ctx SpecContext) { restore(ctx, r) })

	It("uninstalls and reinstalls with nothing lost", func(ctx SpecContext) {
		kept := []string{"secret/navarch-keys"}
		for i := range 3 {
			kept = append(kept, fmt.Sprint("persistentvolumeclaim/data-ha-navarch-etcd-", i), fmt.Sprint("persistentvolumeclaim/snapshots-navarch-etcd-", i))
		}
		reinstall(ctx, r, kept...)
	})

	It("refuses to change its form, and is whole after a rollback", func(ctx SpecContext) {
		Expect(r.Helm(ctx, "upgrade", "--set", "highAvailability=false").Fails()).To(ContainSubstring("high-availability-is-fixed-at-install"))
		Expect(r.Pods(ctx, "etcd")).To(HaveLen(3))
		Helm(ctx, "rollback", "navarch", "-n", r.Namespace, "--wait").OK()
		r.Deliver(ctx, "after-rollback")
	})

	It("mends a member that has lost its volume, by a backup and a restore", func(ctx SpecContext) {
		r.Kubectl(ctx, "delete", "pvc/data-ha-navarch-etcd-0", "pod/navarch-etcd-0").OK()
		Await[corev1.PersistentVolumeClaim](ctx, host, r.Namespace, "data-ha-navarch-etcd-0")
		r.Deliver(ctx, "with-two")
		r.Navarch(ctx, "backup", r.Path("two.zip")).OK()
		r.Navarch(ctx, "restore", r.Path("two.zip"), "--yes").OK()
		r.Settle(ctx)
		Await(ctx, r.Hub, r.Shop, "web", hasTag("with-two"))
	})

	It("saves one member's copy when etcd has lost its quorum", func(ctx SpecContext) {
		r.Kubectl(ctx, "scale", "statefulset/navarch-etcd", "--replicas=1").OK()
		Eventually(ctx, r.Pods).WithArguments("etcd").Should(HaveLen(1))
		backup := r.Navarch(ctx, "backup", r.Path("rescued.zip")).Start()
		Eventually(ctx, backup.ExitCode).Should(BeZero())
		Expect(backup.Err.Contents()).To(ContainSubstring("no quorum"))
	})
})

var _ = Describe("The chart with the host as the hub", Ordered, Label("host"), func() {
	var r *Release
	BeforeAll(func() {
		r = NewRelease("host", "hub.mode=host")
		r.Hub = host
	})

	It("installs only the manager, and propagates", func(ctx SpecContext) {
		timed("Install time", func() { r.Helm(ctx, "install").OK() })
		Expect(r.Pods(ctx, "")).To(HaveLen(1))
		Expect(Exists[rbacv1.ClusterRole](ctx, host, "", "navarch:tenant")).To(BeTrue())
		Expect(Exists[rbacv1.ClusterRoleBinding](ctx, host, "", "navarch:admins")).To(BeFalse(), "who administers the host is not Navarch's to say")
		r.Join(ctx)
		r.Propagate(ctx)
		awaitStatusFlow(ctx, r)
	})

	It("goes on after the leading manager is killed", func(ctx SpecContext) { killLeader(ctx, r) })

	It("upgrades", func(ctx SpecContext) { upgrade(ctx, r) })

	It("leaves backups to the host's own means, and can be paused before a manager meets older data", func(ctx SpecContext) {
		Expect(r.Navarch(ctx, "backup", r.Path("hub.zip")).Fails()).To(ContainSubstring("does not run this hub"))
		r.Kubectl(ctx, "scale", "deployment/navarch-manager", "--replicas=0").OK()
		Eventually(ctx, r.Pods).WithArguments("").Should(BeEmpty())
		Expect(r.SetImage(ctx, "older")).To(Succeed())
		host.Navarch(ctx, "pause", "--all", "--wait=0").OK()
		r.Kubectl(ctx, "scale", "deployment/navarch-manager", "--replicas=1").OK()
		awaitStatusFlow(ctx, r)
		Consistently(ctx, func(g Gomega) { hasTag("after-upgrade")(g, Get[appsv1.Deployment](ctx, g, m1, r.Shop, "web")) }).Should(Succeed())
		host.Navarch(ctx, "resume", "--all", "--yes", "--wait=90s").OK()
		r.AwaitImage(ctx, "older")
	})

	It("uninstalls and reinstalls with nothing lost", func(ctx SpecContext) { reinstall(ctx, r) })

	It("removes the copies of deleted templates, and keeps nothing of a member that is unjoined", func(ctx SpecContext) {
		host.Kubectl(ctx, "delete", "namespace", r.Shop, "--timeout=3m").OK()
		for _, member := range []*Cluster{m1, m2} {
			AwaitGone[appsv1.Deployment](ctx, member, r.Shop, "web")
			AwaitGone[corev1.Secret](ctx, member, r.Shop, "web")
			host.Navarch(ctx, "unjoin", member.Name, "--yes").OK()
			AwaitGone[clusterv1alpha1.Cluster](ctx, host, "", member.Name)
			AwaitGone[corev1.Namespace](ctx, host, "", ExecutionNamespace(member.Name))
			AwaitGone[corev1.Secret](ctx, host, "karmada-cluster", member.Name)
		}
	})
})
