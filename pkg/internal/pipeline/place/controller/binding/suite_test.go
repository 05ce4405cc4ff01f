package binding_test

import (
	"context"
	"testing"
	"time"

	policyv1alpha1 "github.com/karmada-io/api/policy/v1alpha1"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/navarch-io/navarch/pkg/internal/controllertest"
	"github.com/navarch-io/navarch/pkg/internal/hub"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/claim"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/claim/controller/policy"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/place/controller/binding"
	"github.com/navarch-io/navarch/test/harness"
)

func TestBinding(t *testing.T) { controllertest.RunSpecs(t, "Binding") }

type (
	selector = policyv1alpha1.ResourceSelector
	shares   = map[string]int32
)

var (
	env      *controllertest.Env
	ns       string
	outcomes *hub.Outcomes
)

// withFleet gives each spec of a container a hub with the Clusters a, b and c, and runs the controller.
func withFleet() {
	BeforeEach(func(ctx SpecContext) {
		env = controllertest.New(ctx)
		ns = env.Namespace
		for _, name := range []string{"a", "b", "c"} {
			env.AddCluster(ctx, name)
		}
		run()
	})
}

// evictionEvery is long enough that a second eviction never comes before a spec moves the clock.
const evictionEvery = 10 * time.Minute

func run() {
	outcomes = &hub.Outcomes{}
	env.Run(
		&binding.Controller{Hub: env.View, Events: env.Events, Templates: env.Templates, Outcomes: outcomes, EvictionRate: 1 / evictionEvery.Seconds()},
		&policy.Controller{Hub: env.View, Events: env.Events, Templates: env.Templates})
}

// restart stops the controllers, calls meanwhile, and starts them with empty caches.
func restart(ctx context.Context, meanwhile func()) {
	env.Restart(ctx)
	meanwhile()
	run()
}

func placement(text string) (parsed policyv1alpha1.Placement) {
	GinkgoHelper()
	Expect(yaml.UnmarshalStrict([]byte("{"+text+"}"), &parsed)).To(Succeed())
	return parsed
}

func configMapNamed(namespace, name string) selector {
	return selector{APIVersion: "v1", Kind: "ConfigMap", Namespace: namespace, Name: name}
}

func configMapsOfTeam(team string) selector {
	return selector{APIVersion: "v1", Kind: "ConfigMap", LabelSelector: &metav1.LabelSelector{MatchLabels: map[string]string{"team": team}}}
}

func teamConfigMap(namespace, name, team string) *corev1.ConfigMap {
	configMap := harness.NewConfigMap(namespace, name, "1")
	configMap.Labels = map[string]string{"team": team}
	return configMap
}

func claimant(object metav1.Object) string { return claim.MarkOn(object).Policy.Name }

// awaitClaim waits until a ConfigMap and its binding name a policy, or none for "", and the binding has exactly these members.
func awaitClaim(ctx context.Context, namespace, name, policy string, members ...string) *hub.Binding {
	GinkgoHelper()
	want := shares{}
	for _, member := range members {
		want[member] = 0
	}
	return harness.Await(ctx, env.Hub, namespace, name+"-configmap", func(g Gomega, b *hub.Binding) {
		g.Expect(claimant(b)).To(Equal(policy))
		g.Expect(claimant(harness.Get[corev1.ConfigMap](ctx, g, env.Hub, namespace, name))).To(Equal(policy))
		g.Expect(harness.Shares(b)).To(Equal(want))
	})
}

func staysUnbound(ctx context.Context, configMaps ...*corev1.ConfigMap) {
	GinkgoHelper()
	Consistently(ctx, func(g Gomega) {
		for _, c := range configMaps {
			g.Expect(harness.Exists[hub.Binding](ctx, env.Hub, c.Namespace, c.Name+"-configmap")).To(BeFalse(), "%s/%s", c.Namespace, c.Name)
		}
	}).Should(Succeed())
}

// awaitSeen waits until the controllers' cache has the policies.
func awaitSeen(ctx context.Context, policies ...client.Object) {
	GinkgoHelper()
	for _, p := range policies {
		Eventually(ctx, func(g Gomega) {
			g.Expect(env.Hub.Get(ctx, client.ObjectKeyFromObject(p), p)).To(Succeed())
			g.Expect(p.GetFinalizers()).NotTo(BeEmpty())
		}).Should(Succeed())
	}
}

func hasEvent(ctx context.Context, namespace, name, reason, text string) func(Gomega) {
	return func(g Gomega) {
		g.Expect(env.Hub.Events(ctx, g, namespace, name, reason)).To(ContainElement(HaveField("Message", ContainSubstring(text))))
	}
}

// bindingOf returns the binding of a Deployment.
func bindingOf(ctx context.Context, g Gomega, name string) *hub.Binding {
	return harness.Get[hub.Binding](ctx, g, env.Hub, ns, name+"-deployment")
}

func isOn(ctx context.Context, name string, want shares) func(Gomega) {
	return func(g Gomega) { g.Expect(harness.Shares(bindingOf(ctx, g, name))).To(Equal(want)) }
}

// scheduledSays checks the condition that the controller has handed to the status controller for a Deployment.
func scheduledSays(name, text string) func(Gomega) {
	return func(g Gomega) {
		scheduled, _ := outcomes.Scheduled.Get(client.ObjectKey{Namespace: ns, Name: name + "-deployment"})
		g.Expect(scheduled.Condition.Message).To(ContainSubstring(text))
	}
}
