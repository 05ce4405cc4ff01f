package works_test

import (
	"context"

	policyv1alpha1 "github.com/karmada-io/api/policy/v1alpha1"
	workv1alpha1 "github.com/karmada-io/api/work/v1alpha1"
	workv1alpha2 "github.com/karmada-io/api/work/v1alpha2"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/test/harness"
)

func settings(name string) *corev1.ConfigMap { return harness.NewConfigMap(env.Namespace, name, "old") }

func (p placed) edit(ctx context.Context) {
	GinkgoHelper()
	env.Hub.Merge(ctx, p.template, `{"data":{"key":"new"}}`)
}

func dependingOn(template client.Object, reference string) client.Object {
	names.Annotate(template, v1alpha1.DependsOnAnnotation, reference)
	return template
}

var _ = Describe("A binding's Works", func() {
	It("follow its template, and are not written again after a restart", func(ctx SpecContext) {
		p := place(ctx, settings("settings"), east, west)
		p.edit(ctx)
		Eventually(ctx, p.workIn(east)).Should(haveManifest(`"key":"new"`))
		Eventually(ctx, p.workIn(west)).Should(haveManifest(`"key":"new"`))

		version := p.work(ctx, east).ResourceVersion
		env.Restart(ctx)
		start()
		Eventually(ctx, func() bool { _, done := outcomes.Unwritten.Get(client.ObjectKeyFromObject(p.binding)); return done }).Should(BeTrue())
		Expect(p.work(ctx, east).ResourceVersion).To(Equal(version))
	})

	It("get no content that the binding was not made from, but do get a suspension", func(ctx SpecContext) {
		p := place(ctx, settings("settings"), east)
		env.Hub.Merge(ctx, p.binding, `{"metadata":{"annotations":{%q:%q}}}`, v1alpha1.TemplateHashAnnotation, p.work(ctx, east).Annotations[v1alpha1.TemplateHashAnnotation])
		env.Hub.Merge(ctx, p.binding, `{"spec":{"preserveResourcesOnDeletion":true}}`)
		Eventually(ctx, p.workIn(east)).Should(HaveField("Spec.PreserveResourcesOnDeletion", HaveValue(BeTrue())))

		p.edit(ctx)
		env.Hub.Merge(ctx, p.binding, `{"spec":{"suspension":{"dispatching":true},"clusters":[{"name":"east"},{"name":"west"}]}}`)
		Eventually(ctx, p.workIn(east)).Should(HaveField("Spec.SuspendDispatching", HaveValue(BeTrue())))
		Consistently(ctx, p.workIn(east)).Should(haveManifest(`"key":"old"`))
	})

	It("are reported on after a restart, although the binding stays behind its template", func(ctx SpecContext) {
		p := place(ctx, settings("settings"), east, west)
		env.Hub.Merge(ctx, p.binding, `{"metadata":{"annotations":{%q:%q}}}`, v1alpha1.TemplateHashAnnotation, p.work(ctx, east).Annotations[v1alpha1.TemplateHashAnnotation])
		broken := object("policy.karmada.io/v1alpha1", "OverridePolicy", "broken",
			"overrideRules: [{targetCluster: {clusterNames: [west]}, overriders: {plaintext: [{path: /data/missing/deeper, operator: replace, value: x}]}}]")
		env.Restart(ctx)
		env.Hub.Make(ctx, broken)
		// The binding and the template name the same policy, so the binding is behind and not released.
		for _, claimed := range []client.Object{p.template, p.binding} {
			env.Hub.Merge(ctx, claimed, `{"metadata":{"labels":{%q:"id"},"annotations":{%q:%q,%q:"policy"}}}`, policyv1alpha1.PropagationPolicyPermanentIDLabel,
				policyv1alpha1.PropagationPolicyNamespaceAnnotation, env.Namespace, policyv1alpha1.PropagationPolicyNameAnnotation)
		}
		p.edit(ctx)
		start()
		Eventually(ctx, p.reasonIn(west)).Should(Equal("the binding is catching up with its template"))
		Expect(p.reasonIn(east)()).To(BeEmpty())

		Expect(env.Hub.Delete(ctx, broken)).To(Succeed())
		Eventually(ctx, p.reasonIn(west)).Should(BeEmpty())
	})

	It("keep their content only in the member where an override fails", func(ctx SpecContext) {
		p := place(ctx, settings("settings"), east, west)
		env.Hub.Make(ctx, object("policy.karmada.io/v1alpha1", "OverridePolicy", "broken",
			"overrideRules: [{targetCluster: {clusterNames: [west]}, overriders: {plaintext: [{path: /data/missing/deeper, operator: replace, value: x}]}}]"))
		Eventually(ctx, p.reasonIn(west)).Should(ContainSubstring("broken"))
		p.edit(ctx)
		Eventually(ctx, p.workIn(east)).Should(haveManifest(`"key":"new"`))
		Expect(p.work(ctx, west)).To(haveManifest(`"key":"old"`))
		Expect(p.reasonIn(east)()).To(BeEmpty())
	})

	It("leave the old member only once the new member's Work is stored", func(ctx SpecContext) {
		p := place(ctx, settings("settings"), east)
		lift := env.Hub.Refuse(ctx, names.ExecutionNamespace(west), "works", "frozen", func(ctx context.Context) error {
			return env.Hub.Create(ctx, harness.NewWork(west, "probe", settings("probe")), client.DryRunAll)
		}, admissionv1.Create)
		p.moveTo(ctx, west)
		Eventually(ctx, p.reasonIn(west)).Should(ContainSubstring("frozen"))
		Consistently(ctx, p.workIn(east)).ShouldNot(BeNil())

		lift(ctx)
		Eventually(ctx, p.workIn(east)).Should(BeNil())
		Expect(p.work(ctx, west)).To(haveManifest(`"key":"old"`))
	})

	It("get new content only after the Work of a prerequisite has its own", func(ctx SpecContext) {
		first := place(ctx, settings("first"), east)
		second := place(ctx, dependingOn(settings("second"), "/namespaces/"+env.Namespace+"/ConfigMap/first"), east)
		broken := object("policy.karmada.io/v1alpha1", "OverridePolicy", "broken", "resourceSelectors: [{apiVersion: v1, kind: ConfigMap, name: first}], "+
			"overrideRules: [{overriders: {plaintext: [{path: /data/missing/deeper, operator: replace, value: x}]}}]")
		env.Hub.Make(ctx, broken)
		Eventually(ctx, first.reasonIn(east)).ShouldNot(BeEmpty())
		first.edit(ctx)
		second.edit(ctx)
		Eventually(ctx, second.reasonIn(east)).Should(ContainSubstring("to have its current version"))
		Expect(second.work(ctx, east)).To(haveManifest(`"key":"old"`))

		Expect(env.Hub.Delete(ctx, broken)).To(Succeed())
		Eventually(ctx, second.workIn(east)).Should(haveManifest(`"key":"new"`))
	})

	It("are marked from their first write if a tenant may have written a depends-on that leaves the namespace", func(ctx SpecContext) {
		const outside = "/namespaces/elsewhere/ConfigMap/first"
		marked := HaveField("Annotations", HaveKey(v1alpha1.TenantAnnotation))
		early := place(ctx, dependingOn(settings("early"), outside), east)
		Expect(early.work(ctx, east)).NotTo(marked)
		env.Hub.Make(ctx, &rbacv1.RoleBinding{ObjectMeta: harness.Named(env.Namespace, "team"), RoleRef: rbacv1.RoleRef{Kind: "ClusterRole", Name: "view"}})
		Eventually(ctx, early.workIn(east)).Should(marked)

		watch, err := env.Hub.Watch(ctx, &workv1alpha1.WorkList{}, client.InNamespace(names.ExecutionNamespace(west)))
		Expect(err).NotTo(HaveOccurred())
		defer watch.Stop()
		place(ctx, dependingOn(settings("late"), outside), west)
		Expect((<-watch.ResultChan()).Object).To(marked)
		Expect(place(ctx, settings("plain"), east).work(ctx, east)).NotTo(marked)
	})

	It("go with a binding whose template is deleted", func(ctx SpecContext) {
		p := place(ctx, settings("settings"), east)
		Expect(env.Hub.Delete(ctx, p.template)).To(Succeed())
		Expect(env.Hub.Delete(ctx, p.binding)).To(Succeed())
		harness.AwaitGone[workv1alpha2.ResourceBinding](ctx, env.Hub, env.Namespace, p.binding.Name)
		Expect(p.workIn(east)(ctx)).To(BeNil())
	})

	It("wait for the previous copy to leave a member that the object returns to", func(ctx SpecContext) {
		p := place(ctx, settings("settings"), east)
		previous := p.work(ctx, east)
		p.moveTo(ctx, west)
		Eventually(ctx, p.workIn(east)).Should(BeNil())
		p.moveTo(ctx, east)
		Eventually(ctx, p.reasonIn(east)).Should(ContainSubstring("previous copy"))
		Expect(p.workIn(west)(ctx)).NotTo(BeNil())

		vanish(ctx, previous)
		Eventually(ctx, p.workIn(west)).Should(BeNil())
		Expect(p.work(ctx, east).UID).NotTo(Equal(previous.UID))
	})
})
