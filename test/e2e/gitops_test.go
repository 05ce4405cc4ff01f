package e2e

import (
	"fmt"

	kstatus "github.com/fluxcd/cli-utils/pkg/kstatus/status"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/types"
)

const gitOpsFiles = `
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  replicas: 7
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec: {containers: [{name: main, image: "app:1"}]}
---
apiVersion: policy.karmada.io/v1alpha1
kind: PropagationPolicy
metadata: {name: web}
spec:
  resourceSelectors: [{apiVersion: apps/v1, kind: Deployment, name: web}]
  placement:
    replicaScheduling:
      replicaSchedulingType: Divided
      weightPreference:
        staticWeightList:
        - {targetCluster: {clusterNames: [member1]}, weight: 5}
        - {targetCluster: {clusterNames: [member2]}, weight: 2}
`

var _ = Describe("Interpreting beside other tools", func() {
	It("stays healthy and undisturbed while the same files are applied again and again", func(ctx SpecContext) {
		ns := fleet.Namespace(ctx)
		kubectl := func(args ...string) {
			GinkgoHelper()
			hub.Kubectl(ctx, append(args, "-n", ns, "-f", "-")...).Stdin(gitOpsFiles).OK()
		}
		healthy := func() {
			GinkgoHelper()
			Await(ctx, hub, ns, "web", func(g Gomega, d *appsv1.Deployment) {
				g.Expect(d.Labels).NotTo(BeEmpty(), "its claim")
				g.Expect(d.Status).To(And(HaveField("ObservedGeneration", d.Generation), HaveField("UpdatedReplicas", int32(7)), HaveField("AvailableReplicas", int32(7))))
				g.Expect(kstatusOnHub(ctx, g, "Deployment", ns, "web").Status).To(Equal(kstatus.CurrentStatus))
			})
			Await(ctx, hub, ns, "web", func(g Gomega, p *Policy) { g.Expect(p.Labels).NotTo(BeEmpty(), "its ID") })
		}
		// kubectl reads an object twice, so a write of its status between the two shows as a difference.
		noDifference := func(flags ...string) {
			GinkgoHelper()
			Eventually(ctx, func(g Gomega) {
				session := hub.Kubectl(ctx, append([]string{"diff", "-n", ns, "-f", "-"}, flags...)...).Stdin(gitOpsFiles).Finish()
				g.Expect(session.ExitCode()).To(BeZero(), "%s%s", session.Out.Contents(), session.Err.Contents())
			}).Should(Succeed())
		}
		type running struct {
			uid      types.UID
			replicas int32
			revision string
		}
		inMembers := func() (all []running) {
			for _, member := range []*Cluster{m1, m2} {
				d := Get[appsv1.Deployment](ctx, Default, member, ns, "web")
				all = append(all, running{d.UID, *d.Spec.Replicas, d.Annotations["deployment.kubernetes.io/revision"]})
			}
			return all
		}
		kubectl("apply", "--server-side")
		healthy()
		before := inMembers()
		Expect([]int32{before[0].replicas, before[1].replicas}).To(Equal([]int32{5, 2}))

		for _, args := range [][]string{{"apply", "--server-side"}, {"replace"}, {"apply", "--server-side"}, {"replace"}} {
			By(fmt.Sprint(args))
			kubectl(args...)
			healthy()
			noDifference("--server-side")
			Expect(inMembers()).To(Equal(before))
		}
		noDifference()
		versions := func(g Gomega) []string {
			return []string{Get[appsv1.Deployment](ctx, g, hub, ns, "web").ResourceVersion, Get[Policy](ctx, g, hub, ns, "web").ResourceVersion}
		}
		Consistently(ctx, versions).Should(Equal(versions(Default)))
	})

	It("keeps the CA bundle that a member injects into a webhook configuration", func(ctx SpecContext) {
		name := fleet.Namespace(ctx)
		// With no rules it matches no request, so its Service is never called.
		hook := &admissionv1.ValidatingWebhookConfiguration{ObjectMeta: named("", name), Webhooks: []admissionv1.ValidatingWebhook{{
			Name: "check.example.com", AdmissionReviewVersions: []string{"v1"}, SideEffects: new(admissionv1.SideEffectClassNone),
			ClientConfig: admissionv1.WebhookClientConfig{Service: &admissionv1.ServiceReference{Namespace: name, Name: "check"}},
		}}}
		hub.Make(ctx, newClusterPolicy(name, on(m1), Selector{APIVersion: "admissionregistration.k8s.io/v1", Kind: "ValidatingWebhookConfiguration", Name: name}), hook)
		injected := Await[admissionv1.ValidatingWebhookConfiguration](ctx, m1, "", name)
		injected.Webhooks[0].ClientConfig.CABundle = []byte("the member's CA")
		Expect(m1.Update(ctx, injected)).To(Succeed())

		hub.Kubectl(ctx, "patch", "validatingwebhookconfiguration", name, "-p", `{"webhooks":[{"name":"check.example.com","timeoutSeconds":3}]}`).OK()
		edited := Await(ctx, m1, "", name, func(g Gomega, c *admissionv1.ValidatingWebhookConfiguration) {
			g.Expect(*c.Webhooks[0].TimeoutSeconds).To(BeEquivalentTo(3))
		})
		Expect(edited.Webhooks[0].ClientConfig.CABundle).To(BeEquivalentTo("the member's CA"))
		Consistently(ctx, func(g Gomega) string {
			return Get[admissionv1.ValidatingWebhookConfiguration](ctx, g, m1, "", name).ResourceVersion
		}).Should(Equal(edited.ResourceVersion))
	})
})
