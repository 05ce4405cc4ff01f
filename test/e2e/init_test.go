package e2e

import (
	"context"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	"github.com/navarch-io/navarch/pkg/sandbox"
)

var _ = Describe("Membership: init", Ordered, ContinueOnFailure, func() {
	var own *Fleet
	BeforeAll(func(ctx SpecContext) { own = StartFleet(ctx, sandbox.Options{Empty: true}) })
	identity := func(ctx context.Context) *corev1.ConfigMap {
		return Get[corev1.ConfigMap](ctx, Default, own.Hub, "navarch-system", "navarch-hub")
	}

	It("is named as the remedy by every program that meets a hub without CRDs", func(ctx SpecContext) {
		for _, command := range []*Command{
			own.Navarch(ctx, "join", "member1", "--cluster-kubeconfig", fleet.Kubeconfig()),
			own.Navarch(ctx, "unjoin", "member1", "--yes"),
			Run(ctx, nil, programs.Manager, "--kubeconfig", own.Kubeconfig(), "--metrics-bind-address=0", "--health-probe-bind-address=0"),
		} {
			Expect(command.Within(promptly).Fails()).To(And(ContainSubstring("it has no CRD"), ContainSubstring("run `navarch init`")))
		}
	})

	It("makes nothing when given bad flags, too few rights, or another program's CRDs", func(ctx SpecContext) {
		Expect(own.Navarch(ctx, "init", "--hub-id", "no spaces").Fails()).To(ContainSubstring(`--hub-id is "no spaces": use at most 63`))
		Expect(own.Navarch(ctx, "init", "--hub-mode", "both").Fails()).To(ContainSubstring("use dedicated or shared"))
		limited := limitedKubeconfig(ctx, own.Hub, rbacv1.PolicyRule{Verbs: []string{"*"}, APIGroups: []string{""}, Resources: []string{"*"}})
		Expect(own.Navarch(ctx, "init", "--kubeconfig", limited).Within(promptly).Fails()).To(
			And(ContainSubstring("forbidden to patch customresourcedefinitions"), ContainSubstring("--kubeconfig")))

		foreign := newCRD("work.karmada.io", "Work")
		foreign.Annotations = map[string]string{"controller-gen.kubebuilder.io/version": "v0.16.5"}
		own.Hub.Make(ctx, foreign)
		Expect(own.Navarch(ctx, "init").Fails()).To(ContainSubstring("the CRD works.work.karmada.io belongs to another program"))
		Expect(own.Hub.Delete(ctx, foreign)).To(Succeed())
		AwaitGone[apiextensionsv1.CustomResourceDefinition](ctx, own.Hub, "", foreign.Name)

		Expect(Exists[corev1.Namespace](ctx, own.Hub, "", "navarch-system")).To(BeFalse())
		Expect(own.Hub.Kubectl(ctx, "get", "crds,validatingadmissionpolicies", "-o", "name").OK()).To(BeEmpty())
	})

	It("takes the hub's ID once, and changes nothing when repeated", func(ctx SpecContext) {
		Expect(own.Navarch(ctx, "init", "--hub-id", "north").OK()).To(ContainSubstring("(hub ID north, dedicated)"))
		state := func() []string {
			return append(strings.Fields(own.Hub.Kubectl(ctx, "get", "crds,validatingadmissionpolicies,validatingadmissionpolicybindings",
				"-o", `jsonpath={range .items[*]}{.kind}/{.metadata.name}/{.metadata.uid}/{.metadata.generation} {end}`).OK()), identity(ctx).ResourceVersion)
		}
		before := state()
		Expect(before).To(ContainElement(HavePrefix("CustomResourceDefinition/clusters.cluster.karmada.io/")))

		Expect(own.Navarch(ctx, "init").OK()).To(ContainSubstring("(hub ID north, dedicated)"))
		Expect(own.Navarch(ctx, "init", "--hub-id", "south").Fails()).To(And(ContainSubstring("ID is north"), ContainSubstring("leave out --hub-id")))
		Expect(state()).To(Equal(before))
	})

	It("finishes an install that was cut short, and sees that a hub with Nodes runs workloads", func(ctx SpecContext) {
		Expect(own.Hub.Delete(ctx, identity(ctx))).To(Succeed())
		Expect(own.Navarch(ctx, "unjoin", "member1").Fails()).To(ContainSubstring("run `navarch init`"))

		own.Hub.Make(ctx, &corev1.Node{ObjectMeta: named("", "worker")})
		Expect(own.Navarch(ctx, "init").OK()).To(ContainSubstring("This hub runs workloads"))
		made := identity(ctx).Data
		Expect(made).To(And(HaveKeyWithValue("mode", "shared"), HaveKeyWithValue("id", HaveLen(36))))

		own.Navarch(ctx, "init", "--hub-mode", "dedicated").OK()
		Expect(identity(ctx).Data).To(Equal(map[string]string{"id": made["id"], "mode": "dedicated"}))
	})
})
