package registry

import (
	"context"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/kube/dynamiccache"
)

var _ = Describe("A Registry", func() {
	widget := schema.GroupVersionKind{Group: "example.com", Version: "v1", Kind: "Widget"}
	var registry *Registry
	var rules []v1alpha1.MemberRule
	var unread error
	var told []string
	recheck := func(ctx context.Context) []string {
		told = nil
		registry.Reload(ctx)
		return told
	}
	BeforeEach(func() {
		rules, unread = nil, nil
		registry = &Registry{read: func(context.Context) (Sources, error) { return Projected(rules), unread }}
		registry.Listen(func(kind schema.GroupKind) { told = append(told, kind.Kind) })
	})

	It("does not guess, and tells of exactly the kinds whose rule has become known or has changed", func(ctx SpecContext) {
		unread = dynamiccache.ErrNotSynced
		Expect(registry.For(ctx, widget)).Error().To(MatchError(dynamiccache.ErrNotSynced))
		unread = nil
		Expect(recheck(ctx)).To(ConsistOf("Widget"))
		Expect(recheck(ctx)).To(BeEmpty())

		rules = []v1alpha1.MemberRule{{APIVersion: "example.com/v1", Kind: "Widget", ReplicasPath: ".spec.size"}}
		Expect(recheck(ctx)).To(ConsistOf("Widget"))

		By("keeping the rules while they cannot be read")
		rules, unread = nil, dynamiccache.ErrNotSynced
		Expect(recheck(ctx)).To(BeEmpty())
		Expect(registry.For(ctx, widget)).To(HaveField("HasReplicas()", true))
		unread = nil
		Expect(recheck(ctx)).To(ConsistOf("Widget"))
		Expect(registry.For(ctx, widget)).To(HaveField("HasReplicas()", false))
	})

	It("tries a file's customization in place of the stored one, which stays as it is", func(ctx SpecContext) {
		rules = []v1alpha1.MemberRule{{APIVersion: "example.com/v1", Kind: "Widget", Scripts: []v1alpha1.MemberScript{{Function: "InterpretHealth", Customization: "c"}}}}
		edited := &unstructured.Unstructured{}
		Expect(edited.UnmarshalJSON([]byte(`{"apiVersion":"config.karmada.io/v1alpha1","kind":"ResourceInterpreterCustomization","metadata":{"name":"c"},
			"spec":{"target":{"apiVersion":"example.com/v1","kind":"Widget"},"customizations":{"replicaResource":{"luaScript":"x"}}}}`))).To(Succeed())
		Expect(registry.With(edited).For(ctx, widget)).To(And(HaveField("HasReplicas()", true), HaveField("JudgesHealth()", false)))
		Expect(registry.For(ctx, widget)).To(And(HaveField("HasReplicas()", false), HaveField("JudgesHealth()", true)))
	})
})
