package apply_test

import (
	"context"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/test/harness"
)

var _ = Describe("Removing a Work", func() {
	BeforeEach(start)

	It("costs the hub one write, which removes the finalizer", func(ctx SpecContext) {
		work := makeWork(ctx, "settings", configMap("settings", "v"))
		awaitApplied(ctx, work)
		before := env.Hub.Writes(ctx)["works"]
		withdraw(ctx, work)
		harness.AwaitGone[Work](ctx, env.Hub, work.Namespace, work.Name)
		Expect(harness.Exists[corev1.ConfigMap](ctx, member, ns, "settings")).To(BeFalse())
		const ownWrites = 2
		writes := func() int { return env.Hub.Writes(ctx)["works"] - before - ownWrites }
		Eventually(ctx, writes).Should(Equal(1))
		Consistently(ctx, writes).Should(Equal(1))
	})

	It("releases the objects of a Work that preserves them", func(ctx SpecContext) {
		work := makeWork(ctx, "settings", configMap("settings", "v"))
		env.Hub.Merge(ctx, work, `{"spec":{"preserveResourcesOnDeletion":true}}`)
		awaitApplied(ctx, work)
		withdraw(ctx, work)
		harness.AwaitGone[Work](ctx, env.Hub, work.Namespace, work.Name)
		Expect(harness.Get[corev1.ConfigMap](ctx, Default, member, ns, "settings")).To(And(
			HaveField("Data", HaveKeyWithValue("key", "v")), HaveField("Labels", Not(HaveKey(names.ManagedLabel)))))
	})

	It("reports a deletion that the member refuses, and retries it", func(ctx SpecContext) {
		work := makeWork(ctx, "settings", configMap("settings", "v"))
		awaitApplied(ctx, work)
		lift := member.Refuse(ctx, ns, "configmaps", "not today", func(ctx context.Context) error {
			return member.Delete(ctx, harness.NewConfigMap(ns, "settings", ""), client.DryRunAll)
		}, admissionv1.Delete)
		withdraw(ctx, work)
		awaitNotApplied(ctx, work, "DeleteFailed", "not today")

		lift(ctx)
		env.FastForward(ctx, 10*time.Second, func(g Gomega) { g.Expect(harness.Exists[Work](ctx, env.Hub, work.Namespace, work.Name)).To(BeFalse()) })
	})

	It("gives the Works of a Namespace's contents a grace period to be deleted too, and then leaves the Namespace in the member", func(ctx SpecContext) {
		own := ns + "-own"
		space := makeWork(ctx, "space", manifest("Namespace", "", own, ""))
		awaitApplied(ctx, space)
		awaitApplied(ctx, makeWork(ctx, "content", manifest("ConfigMap", own, "content", "")))
		// With the clock turned back, the grace period cannot end before the spec has seen it.
		env.Clock.Step(-time.Minute)
		withdraw(ctx, space)
		awaitNotApplied(ctx, space, "DeleteWaiting", "removing Namespace "+own+": waiting for ConfigMap "+own+"/content to be removed")

		env.FastForward(ctx, 10*time.Second, func(g Gomega) {
			g.Expect(harness.Exists[Work](ctx, env.Hub, space.Namespace, space.Name)).To(BeFalse())
		})
		left := harness.Get[corev1.Namespace](ctx, Default, member, "", own)
		Expect(left.DeletionTimestamp).To(BeNil())
		Expect(left.Labels).NotTo(HaveKey(names.ManagedLabel))
		Eventually(ctx, env.Hub.Events).WithArguments(Default, "default", member.Name, "DeletionSkipped").
			Should(ContainElement(HaveField("Message", ContainSubstring(own+"/content"))))
	})
})
