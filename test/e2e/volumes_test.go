package e2e

import (
	"context"

	clusterv1alpha1 "github.com/karmada-io/api/cluster/v1alpha1"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func newClaim(namespace, name string) *corev1.PersistentVolumeClaim {
	return &corev1.PersistentVolumeClaim{ObjectMeta: named(namespace, name), Spec: corev1.PersistentVolumeClaimSpec{
		AccessModes: []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce}, StorageClassName: &namespace,
		Resources: corev1.VolumeResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceStorage: resource.MustParse("1Gi")}},
	}}
}

// offerVolume gives each of some members a volume that one newClaim of the namespace is bound to.
func offerVolume(ctx context.Context, namespace string, members ...*Cluster) {
	GinkgoHelper()
	spec := newClaim(namespace, "").Spec
	for _, member := range members {
		member.Make(ctx, &corev1.PersistentVolume{ObjectMeta: metav1.ObjectMeta{GenerateName: namespace + "-"}, Spec: corev1.PersistentVolumeSpec{
			AccessModes: spec.AccessModes, Capacity: spec.Resources.Requests, StorageClassName: namespace,
			PersistentVolumeSource: corev1.PersistentVolumeSource{NFS: &corev1.NFSVolumeSource{Server: "nfs.example.com", Path: "/"}},
		}})
	}
}

// newDatabase is the Deployment "db", which mounts the claim "data".
func newDatabase(namespace string) *appsv1.Deployment {
	db := newDeployment(namespace, "db", 1)
	db.Spec.Template.Spec.Volumes = []corev1.Volume{{
		Name: "data", VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: "data"}},
	}}
	return db
}

// boundClaimIn waits until a member's claim is bound, and returns a check that it is the same one and is not being deleted.
func boundClaimIn(ctx context.Context, member *Cluster, namespace, name string) func(Gomega) {
	GinkgoHelper()
	bound := Await(ctx, member, namespace, name, func(g Gomega, c *corev1.PersistentVolumeClaim) { g.Expect(c.Status.Phase).To(Equal(corev1.ClaimBound)) })
	return func(g Gomega) {
		now := Get[corev1.PersistentVolumeClaim](ctx, g, member, namespace, name)
		g.Expect(now.UID).To(Equal(bound.UID))
		g.Expect(now.DeletionTimestamp).To(BeNil())
	}
}

// startDrain gives a member the taint of a drain, without the command that follows it.
func startDrain(ctx context.Context, member *Cluster, value string) {
	GinkgoHelper()
	hub.Merge(ctx, &clusterv1alpha1.Cluster{ObjectMeta: named("", member.Name)}, `{"spec":{"taints":[{"key":"navarch.io/drain","value":%q,"effect":"NoExecute"}]}}`, value)
}

var _ = Describe("A bound claim", func() {
	var ns string
	BeforeEach(func(ctx SpecContext) {
		ns = fleet.Namespace(ctx)
		offerVolume(ctx, ns, m1, m2)
	})
	kept := func(ctx context.Context) func() string {
		return func() string {
			return fleet.Navarch(ctx, "status", "-n", ns, "-o", "yaml").OK()
		}
	}
	listing := func(claim string, member *Cluster) OmegaMatcher {
		return MatchRegexp(`kept:\n- (for: .*\n  )?member: %s\n  object: PersistentVolumeClaim %s/%s\n`, member.Name, ns, claim)
	}
	placeOn := func(ctx context.Context, policy *Policy, member *Cluster) {
		hub.Merge(ctx, policy, `{"spec":{"placement":{"clusterAffinity":{"clusterNames":[%q]}}}}`, member.Name)
	}
	const inMember1 = "propagateDeps: true, placement: {clusterAffinity: {clusterNames: [member1]}}"

	It("that is already kept in a member does not hold up its unjoin", func(ctx SpecContext) {
		policy := failoverPolicy(ns, "db", inMember1)
		hub.Make(ctx, newDatabase(ns), newClaim(ns, "data"), policy)
		intact := boundClaimIn(ctx, m1, ns, "data")
		placeOn(ctx, policy, m2)
		Eventually(ctx, kept(ctx)).Should(listing("data", m1))

		DeferCleanup(func(ctx SpecContext) {
			fleet.Navarch(ctx, "unjoin", m1.Name, "--yes", "--force", "--wait=0s").Finish()
			fleet.Join(ctx, m1)
		})
		fleet.Navarch(ctx, "unjoin", m1.Name, "--yes", "--wait=40s").OK()
		intact(Default)
	})

	It("outlasts its workload, is listed, is used again, and goes with its own template", func(ctx SpecContext) {
		db, data := newDatabase(ns), newClaim(ns, "data")
		hub.Make(ctx, db, data, failoverPolicy(ns, "db", inMember1))
		intact := boundClaimIn(ctx, m1, ns, "data")

		Expect(hub.Delete(ctx, db)).To(Succeed())
		AwaitGone[appsv1.Deployment](ctx, m1, ns, "db")
		Eventually(ctx, kept(ctx)).Should(listing("data", m1))
		Expect(fleet.Navarch(ctx, "status", "-n", ns).OK()).To(And(ContainSubstring("Nothing is unhealthy"), ContainSubstring("Kept for their data: 1")))
		intact(Default)

		hub.Make(ctx, newDatabase(ns))
		Await(ctx, hub, ns, "db", hasReady(1))
		Await(ctx, hub, ns, "data-persistentvolumeclaim", isFullyApplied)
		Eventually(ctx, kept(ctx)).ShouldNot(ContainSubstring("kept:"))
		intact(Default)

		Expect(hub.Delete(ctx, db)).To(Succeed())
		Eventually(ctx, kept(ctx)).Should(listing("data", m1))
		Expect(hub.Delete(ctx, data)).To(Succeed())
		AwaitGone[corev1.PersistentVolumeClaim](ctx, m1, ns, "data")
	})

	It("is kept when a policy edit moves its workload, and is forgotten once it is deleted in the member", func(ctx SpecContext) {
		policy := failoverPolicy(ns, "db", inMember1)
		hub.Make(ctx, newDatabase(ns), newClaim(ns, "data"), policy)
		intact := boundClaimIn(ctx, m1, ns, "data")
		Await(ctx, hub, ns, "db", hasReady(1))
		Await(ctx, hub, ns, "data", func(g Gomega, c *corev1.PersistentVolumeClaim) { g.Expect(c.Status.Phase).To(Equal(corev1.ClaimBound)) })
		edited := "{apiVersion: policy.karmada.io/v1alpha1, kind: PropagationPolicy, metadata: {namespace: " + ns + ", name: db}, spec: {propagateDeps: true, " +
			"resourceSelectors: [{apiVersion: apps/v1, kind: Deployment, name: db}], placement: {clusterAffinity: {clusterNames: [member2]}}}}"
		Expect(planOf(ctx, edited).rows()).To(ContainElement(
			"PersistentVolumeClaim " + ns + "/data member1 Keep it is kept in member1 with its data, which is not copied"))

		placeOn(ctx, policy, m2)
		Eventually(ctx, kept(ctx)).Should(listing("data", m1))
		Await(ctx, hub, ns, "data-persistentvolumeclaim", isFullyApplied)
		intact(Default)

		m1.Kubectl(ctx, "delete", "pvc", "data", "-n", ns).OK()
		Eventually(ctx, kept(ctx)).ShouldNot(ContainSubstring("kept:"))
		Expect(Exists[corev1.PersistentVolumeClaim](ctx, m1, ns, "data")).To(BeFalse())
	})

	It("that has a policy of its own is kept too, until its template calls it disposable", func(ctx SpecContext) {
		data, policy := newClaim(ns, "data"), newPolicy(ns, "claims", on(m1), coreSelector("PersistentVolumeClaim"))
		hub.Make(ctx, data, policy)
		intact := boundClaimIn(ctx, m1, ns, "data")
		placeOn(ctx, policy, m2)
		Eventually(ctx, kept(ctx)).Should(listing("data", m1))
		intact(Default)

		inUse := boundClaimIn(ctx, m2, ns, "data")
		hub.Kubectl(ctx, "annotate", "pvc", "data", "-n", ns, "navarch.io/volumes=Disposable").OK()
		AwaitGone[corev1.PersistentVolumeClaim](ctx, m1, ns, "data")
		inUse(Default)
	})

	It("pins its workload, with its Service, through a drain and a rebalance until the drain is forced", func(ctx SpecContext) {
		db := newDatabase(ns)
		service := &corev1.Service{ObjectMeta: named(ns, "db"), Spec: corev1.ServiceSpec{Ports: []corev1.ServicePort{{Port: 80}}}}
		hub.Make(ctx, db, service, newClaim(ns, "data"), failoverPolicy(ns, "db", "propagateDeps: true, placement: {"+primaryThenBackup+"}"))
		intact, stays := boundClaimIn(ctx, m1, ns, "data"), unharmedIn(ctx, m1, db, service)
		Await(ctx, hub, ns, "db", hasReady(1))
		Await(ctx, hub, ns, "db-deployment", func(g Gomega, b *Binding) {
			g.Expect(b.Status.Conditions).To(haveCondition("VolumesBound", metav1.ConditionTrue))
		})

		foreseen := string(fleet.Navarch(ctx, "drain", "member1", "--dry-run").Finish().Out.Contents())
		Expect(foreseen).To(And(
			MatchRegexp(`Deployment %s/db cannot move: .* its volumes pin it`, ns), ContainSubstring("Service %s/db cannot move: Deployment %[1]s/db", ns)))
		startDrain(ctx, m1, "")
		awaitScheduledSaying(ctx, ns, "db-deployment", "its volumes pin it")
		hub.Make(ctx, newRebalancer(ns, ns, "db"))
		Await(ctx, hub, ns, "db-deployment", func(g Gomega, b *Binding) { g.Expect(b.Annotations).To(HaveKey("navarch.io/rescheduled")) })
		awaitUnappliedIn(ctx, m1, ns, "db-service", ContainSubstring("stays until the workloads that may need it have left"))
		awaitScheduled(ctx, ns, "db", scheduledAs{m1.Name: 1})
		fleet.Navarch(ctx, "uncordon", "member1").OK()
		awaitScheduledSaying(ctx, ns, "db-deployment", "its volumes pin it to member1")
		Consistently(ctx, stays).Should(Succeed())

		foreseen = string(fleet.Navarch(ctx, "drain", "member1", "--dry-run", "--force").Finish().Out.Contents())
		Expect(foreseen).To(MatchRegexp(`PersistentVolumeClaim %s/data would leave: .* it is kept in member1`, ns))
		startDrain(ctx, m1, "force")
		AwaitGone[corev1.Service](ctx, m1, ns, "db")
		Expect(Exists[appsv1.Deployment](ctx, m1, ns, "db")).To(BeFalse())
		Eventually(ctx, kept(ctx)).Should(listing("data", m1))
		intact(Default)
	})

	It("is kept by a policy with failover, and deleted only if the workload is disposable", func(ctx SpecContext) {
		db := newDatabase(ns)
		hub.Make(ctx, db, newClaim(ns, "data"), failoverPolicy(ns, "db", "propagateDeps: true, failover: {cluster: {purgeMode: Directly}}, placement: {"+primaryThenBackup+"}"))
		intact := boundClaimIn(ctx, m1, ns, "data")
		fleet.Navarch(ctx, "taint", "member1", "broken:NoExecute").OK()
		boundClaimIn(ctx, m2, ns, "data")
		Eventually(ctx, kept(ctx)).Should(listing("data", m1))

		hub.Merge(ctx, db, `{"metadata":{"annotations":{"navarch.io/volumes":"Disposable"}}}`)
		Await(ctx, hub, ns, "db-deployment", func(g Gomega, b *Binding) { g.Expect(b.Annotations).To(HaveKey("navarch.io/volumes")) })
		fleet.Navarch(ctx, "taint", "member1", "broken-").OK()
		fleet.Navarch(ctx, "taint", "member2", "broken:NoExecute").OK()
		AwaitGone[corev1.PersistentVolumeClaim](ctx, m2, ns, "data")
		Await(ctx, m1, ns, "db", hasReady(1))
		intact(Default)
	})

	It("that a StatefulSet would delete along with itself is kept and listed when the set moves", func(ctx SpecContext) {
		set, policy := newRollingSet(ns, "db", 1), newPolicy(ns, "db", on(m1), Selector{APIVersion: "apps/v1", Kind: "StatefulSet"})
		set.Spec.VolumeClaimTemplates = []corev1.PersistentVolumeClaim{{ObjectMeta: named("", "data"), Spec: newClaim(ns, "").Spec}}
		set.Spec.PersistentVolumeClaimRetentionPolicy = &appsv1.StatefulSetPersistentVolumeClaimRetentionPolicy{WhenDeleted: "Delete"}
		hub.Make(ctx, set, policy)
		intact := boundClaimIn(ctx, m1, ns, "data-db-0")
		Await(ctx, m1, ns, "data-db-0", func(g Gomega, c *corev1.PersistentVolumeClaim) { g.Expect(c.OwnerReferences).NotTo(BeEmpty()) })

		placeOn(ctx, policy, m2)
		AwaitGone[appsv1.StatefulSet](ctx, m1, ns, "db")
		Eventually(ctx, kept(ctx)).Should(listing("data-db-0", m1))
		intact(Default)
		Expect(fleet.Navarch(ctx, "unjoin", m1.Name, "--dry-run").OK()).To(MatchRegexp(`(?s)Volumes to be kept in member1.*PersistentVolumeClaim %s/data-db-0`, ns))

		hub.Merge(ctx, policy, `{"metadata":{"annotations":{"navarch.io/volumes":"Disposable"}}}`)
		placeOn(ctx, policy, m1)
		AwaitGone[corev1.PersistentVolumeClaim](ctx, m2, ns, "data-db-0")
		Eventually(ctx, kept(ctx)).ShouldNot(ContainSubstring("kept:"))
		intact(Default)
	})

	It("is the only kind that is kept: one that was never bound goes with its workload", func(ctx SpecContext) {
		db := newDatabase(ns)
		hub.Make(ctx, db, newClaim(ns, "data"), failoverPolicy(ns, "db", "propagateDeps: true, placement: {clusterAffinity: {clusterNames: [member3]}}"))
		Await[corev1.PersistentVolumeClaim](ctx, m3, ns, "data")
		Expect(hub.Delete(ctx, db)).To(Succeed())
		AwaitGone[corev1.PersistentVolumeClaim](ctx, m3, ns, "data")
		AwaitGone[Binding](ctx, hub, ns, "data-persistentvolumeclaim")
	})

	It("refuses a value of the annotation that means nothing", func(ctx SpecContext) {
		policy := failoverPolicy(ns, "db", inMember1)
		policy.Annotations = map[string]string{"navarch.io/volumes": "disposable"}
		Expect(hub.Create(ctx, policy)).To(MatchError(ContainSubstring("must be Pinned, Keep or Disposable")))
	})
})
