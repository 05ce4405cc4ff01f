package e2e

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/navarch-io/navarch/pkg/sandbox"
)

var _ = It("Drift in a pull member is named, kept, fought and shown as in any other", Label("long"), func(ctx SpecContext) {
	own := StartFleet(ctx, sandbox.Options{Members: 1, Bare: true, Pull: []string{"member1"}})
	member, ns := own.Members[0], own.Namespace(ctx)
	own.Hub.Make(ctx, newPolicy(ns, "all", on(member), configMaps), reportingDrift(newConfigMap(ns, "kept", "hub")), newConfigMap(ns, "prize", "hub"))
	Await(ctx, own.Hub, ns, "kept-configmap", isFullyApplied)
	Await(ctx, own.Hub, ns, "prize-configmap", isFullyApplied)
	told := func(name, reason, text string) {
		GinkgoHelper()
		Eventually(ctx, currentEvents(ctx, own.Hub, ns, name, reason)).Should(ContainElement(HaveField("Message", ContainSubstring(text))))
	}

	editAs(ctx, member, "on-call", newConfigMap(ns, "kept", ""), `{"data":{"key":"hotfix"}}`)
	Await(ctx, own.Hub, ns, "kept-configmap", hasDrifted("Reported", `"on-call" changed .data.key`))
	told("kept", "DriftDetected", `"on-call" changed .data.key`)
	out, _ := diffOf(ctx, own, 1, "-n", ns)
	Expect(out).To(ContainSubstring("-  key: hotfix\n+  key: hub"))

	By("having no way into the member")
	out, errOut := diffOf(ctx, own, 2, "-n", ns, "--kubeconfig", editedKubeconfig(own.Hub, func(*clientcmdapi.Cluster, *clientcmdapi.AuthInfo) {}))
	Expect(out).To(ContainSubstring(`as last reported, "on-call" changed .data.key`))
	Expect(errOut).To(ContainSubstring("pull mode"))

	Eventually(ctx, func(g Gomega) {
		editAs(ctx, member, "rival", newConfigMap(ns, "prize", ""), `{"data":{"key":"rival"}}`)
		hasDrifted("Fight", `"rival"`)(g, Get[Binding](ctx, g, own.Hub, ns, "prize-configmap"))
	}).Should(Succeed())
	told("prize", "DriftFight", `"rival"`)

	By("still repairing it, slowly, until the fight is over")
	Await(ctx, member, ns, "prize", holdsValue("hub"))
	Await(ctx, own.Hub, ns, "prize-configmap", isFullyApplied, hasNotDrifted)
	holdsValue("hotfix")(Default, Get[corev1.ConfigMap](ctx, Default, member, ns, "kept"))
})
