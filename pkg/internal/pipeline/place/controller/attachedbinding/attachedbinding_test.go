package attachedbinding_test

import (
	"context"
	"testing"

	policyv1alpha1 "github.com/karmada-io/api/policy/v1alpha1"
	workv1alpha1 "github.com/karmada-io/api/work/v1alpha1"
	workv1alpha2 "github.com/karmada-io/api/work/v1alpha2"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/controllertest"
	"github.com/navarch-io/navarch/pkg/internal/hub"
	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/claim/dependency"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/claim/dependency/order"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/place/controller/attachedbinding"
	"github.com/navarch-io/navarch/test/harness"
)

func TestDependency(t *testing.T) { controllertest.RunSpecs(t, "Dependency") }

var _ = Describe("A dependency", func() {
	type servedBy = map[string][]string
	var env *controllertest.Env
	var ns string
	var settings *corev1.ConfigMap
	byName := dependency.Reference{APIVersion: "v1", Kind: "ConfigMap", Name: "settings"}
	run := func() {
		env.Run(&attachedbinding.Controller{Hub: env.View, Events: env.Events, Templates: env.Templates})
	}
	BeforeEach(func(ctx SpecContext) {
		env = controllertest.New(ctx)
		ns, settings = env.Namespace, harness.NewConfigMap(env.Namespace, "settings", "1")
		env.AddCluster(ctx, "a")
		env.AddCluster(ctx, "b")
		run()
	})
	// workload creates a Deployment and its binding, as the binding and works controllers would write it.
	workload := func(ctx context.Context, name, member string, references ...dependency.Reference) *hub.Binding {
		GinkgoHelper()
		deployment := harness.NewDeployment(ns, name, 1)
		env.Hub.Make(ctx, deployment)
		binding := harness.NewBinding(deployment, map[string]int32{member: 1})
		binding.Spec.PropagateDeps = true
		dependency.Declare(binding, references)
		env.Hub.Make(ctx, binding)
		return binding
	}
	makeWork := func(ctx context.Context, binding *hub.Binding, member string, needs ...names.Ref) *workv1alpha1.Work {
		GinkgoHelper()
		work := &workv1alpha1.Work{ObjectMeta: harness.Named(harness.ExecutionNamespace(member), binding.Spec.Resource.Name)}
		work.Annotations = map[string]string{workv1alpha2.ResourceBindingNamespaceAnnotationKey: ns, workv1alpha2.ResourceBindingNameAnnotationKey: binding.Name}
		order.SetNeeds(work, needs)
		// The works controller writes a Work only for a binding that is in the cache.
		Eventually(ctx, func() (*hub.Binding, error) {
			return hub.GetBinding(ctx, env.View.Cache, client.ObjectKeyFromObject(binding))
		}).ShouldNot(BeNil())
		env.Hub.Make(ctx, work)
		return work
	}
	// serves has the members of each workload that the binding of settings serves.
	serves := func(ctx context.Context) func(Gomega) servedBy {
		return func(g Gomega) servedBy {
			found := servedBy{}
			for _, entry := range harness.Get[hub.Binding](ctx, g, env.Hub, ns, "settings-configmap").Spec.RequiredBy {
				for _, share := range entry.Clusters {
					found[entry.Name] = append(found[entry.Name], share.Name)
				}
			}
			return found
		}
	}
	awaitFinalizer := func(ctx context.Context, binding *hub.Binding) {
		GinkgoHelper()
		harness.Await(ctx, env.Hub, ns, binding.Name, func(g Gomega, b *hub.Binding) { g.Expect(b.Finalizers).To(ContainElement(names.DependenciesFinalizer)) })
	}

	It("follows a workload that came first, and stays with an old copy until its eviction task ends", func(ctx SpecContext) {
		web := workload(ctx, "web", "a", byName)
		awaitFinalizer(ctx, web)
		env.Hub.Make(ctx, settings)
		Eventually(ctx, serves(ctx)).Should(Equal(servedBy{web.Name: {"a"}}))
		env.Hub.Merge(ctx, web, `{"spec":{"clusters":[{"name":"b"}],"gracefulEvictionTasks":[{"fromCluster":"a","reason":"Drain","producer":"me"}]}}`)
		Eventually(ctx, serves(ctx)).Should(Equal(servedBy{web.Name: {"a", "b"}}))
		env.Hub.Merge(ctx, web, `{"spec":{"gracefulEvictionTasks":null}}`)
		Eventually(ctx, serves(ctx)).Should(Equal(servedBy{web.Name: {"b"}}))
	})

	It("is shared by workloads that disagree, and loses one that is deleted while the manager is down", func(ctx SpecContext) {
		env.Hub.Make(ctx, settings)
		web, api := workload(ctx, "web", "a", byName), workload(ctx, "api", "b", byName)
		env.Hub.Merge(ctx, web, `{"spec":{"conflictResolution":"Overwrite","preserveResourcesOnDeletion":true}}`)
		Eventually(ctx, func(g Gomega) []corev1.Event {
			return env.Hub.Events(ctx, g, ns, "settings-configmap", "DependencyPolicyConflict")
		}).
			Should(ContainElement(HaveField("Message", ContainSubstring("ConflictResolution conflicted (Overwrite vs Abort)"))))
		awaitFinalizer(ctx, web)

		env.Restart(ctx)
		Expect(env.Hub.Delete(ctx, web)).To(Succeed())
		run()
		harness.AwaitGone[hub.Binding](ctx, env.Hub, ns, web.Name)
		Expect(serves(ctx)(Default)).To(Equal(servedBy{api.Name: {"b"}}))
		attached := harness.Get[hub.Binding](ctx, Default, env.Hub, ns, "settings-configmap")
		Expect(attached.Spec.ConflictResolution).To(Equal(policyv1alpha1.ConflictAbort))
		Expect(attached.Annotations).To(HaveKeyWithValue(v1alpha1.PreserveInAnnotation, "a"), "it stays where the preserved workload does")
	})

	It("comes and goes with the label that selects it, and never from another namespace", func(ctx SpecContext) {
		theirs := harness.NewConfigMap("default", ns, "1")
		env.Hub.Make(ctx, settings, theirs)
		web := workload(ctx, "web", "a",
			dependency.Reference{APIVersion: "v1", Kind: "ConfigMap", LabelSelector: &metav1.LabelSelector{MatchLabels: map[string]string{"part": "web"}}},
			dependency.Reference{APIVersion: "v1", Kind: "ConfigMap", Namespace: theirs.Namespace, Name: theirs.Name})
		makeWork(ctx, web, "a")
		env.Hub.Merge(ctx, settings, `{"metadata":{"labels":{"part":"web"}}}`)
		Eventually(ctx, serves(ctx)).Should(Equal(servedBy{web.Name: {"a"}}))
		env.Hub.Merge(ctx, settings, `{"metadata":{"labels":{"part":"other"}}}`)
		Eventually(ctx, serves(ctx)).Should(BeEmpty())
		Expect(harness.Get[hub.Binding](ctx, Default, env.Hub, ns, "settings-configmap").Annotations).To(HaveKey(v1alpha1.VacatedAnnotation))
		Expect(harness.Exists[hub.Binding](ctx, env.Hub, theirs.Namespace, theirs.Name+"-configmap")).To(BeFalse())
	})

	It("goes to the one member whose Work names it, for as long as that Work does", func(ctx SpecContext) {
		env.Hub.Make(ctx, settings)
		web := workload(ctx, "web", "a")
		work := makeWork(ctx, web, "b", names.Ref{Kind: "ConfigMap", Namespace: ns, Name: "settings"})
		Eventually(ctx, serves(ctx)).Should(Equal(servedBy{web.Name: {"b"}}))
		Expect(env.Hub.Delete(ctx, work)).To(Succeed())
		Eventually(ctx, serves(ctx)).Should(BeEmpty())
	})

	It("stays with a placed copy whose Work was deleted, until a new Work no longer names it", func(ctx SpecContext) {
		env.Hub.Make(ctx, settings)
		web := workload(ctx, "web", "a")
		work := makeWork(ctx, web, "a", names.Ref{Kind: "ConfigMap", Namespace: ns, Name: "settings"})
		served := Equal(servedBy{web.Name: {"a"}})
		Eventually(ctx, serves(ctx)).Should(served)

		env.Hub.Merge(ctx, work, `{"metadata":{"finalizers":[%q]}}`, names.WorkFinalizer)
		Expect(env.Hub.Delete(ctx, work)).To(Succeed())
		Consistently(ctx, serves(ctx)).Should(served)
		env.Hub.Merge(ctx, work, `{"metadata":{"finalizers":null}}`)
		harness.AwaitGone[workv1alpha1.Work](ctx, env.Hub, work.Namespace, work.Name)
		Consistently(ctx, serves(ctx)).Should(served)

		makeWork(ctx, web, "a")
		Eventually(ctx, serves(ctx)).Should(BeEmpty())
	})

	It("keeps its members, and gains none, once it may no longer be propagated", func(ctx SpecContext) {
		env.Hub.Make(ctx, settings)
		web := workload(ctx, "web", "a", byName)
		Eventually(ctx, serves(ctx)).Should(Equal(servedBy{web.Name: {"a"}}))
		env.Restart(ctx)
		env.Hub.Merge(ctx, settings, `{"metadata":{"labels":{%q:"someone"}}}`, names.ClaimedByLabel)
		run()
		awaitFinalizer(ctx, workload(ctx, "api", "b", byName))
		Consistently(ctx, serves(ctx)).Should(Equal(servedBy{web.Name: {"a"}}))
	})
})
