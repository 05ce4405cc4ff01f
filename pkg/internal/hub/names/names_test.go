package names_test

import (
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/util/validation"
	"pgregory.net/rapid"

	"github.com/navarch-io/navarch/pkg/internal/hub/names"
)

var _ = Describe("Names", func() {
	DescribeTable("are first those that Karmada's clients compute", func(ref names.Ref, binding, work string) {
		Expect(names.Binding(ref)[0]).To(Equal(binding))
		Expect(names.Work(ref)[0]).To(Equal(work))
	},
		Entry(nil, names.Ref{Group: "apps", Kind: "Deployment", Namespace: "default", Name: "nginx"}, "nginx-deployment", "nginx-687f7fb96f"),
		Entry(nil, names.Ref{Kind: "Namespace", Name: "team-a"}, "team-a-namespace", "team-a-5cc7c7959b"),
		Entry(nil, names.Ref{Group: "rbac.authorization.k8s.io", Kind: "ClusterRole", Name: "system:viewer"}, "system.viewer-clusterrole", "system.viewer-68f59547f"),
	)

	It("are always valid, and the last is no other template's", func() {
		// Few letters and long stems, so that names often differ only where they are flattened or cut.
		refs := rapid.Custom(func(t *rapid.T) names.Ref {
			stem := rapid.SampledFrom([]string{"", strings.Repeat("a", 235), strings.Repeat("a.", 124)}).Draw(t, "stem")
			return names.Ref{
				Group: rapid.SampledFrom([]string{"", "apps"}).Draw(t, "group"), Kind: rapid.SampledFrom([]string{"A", "Pod"}).Draw(t, "kind"),
				Namespace: rapid.SampledFrom([]string{"", "a", "a-a"}).Draw(t, "namespace"), Name: stem + rapid.StringMatching(`[aA:.é _-]{1,5}`).Draw(t, "name"),
			}
		})
		rapid.Check(GinkgoT(), func(t *rapid.T) {
			g := NewWithT(t)
			templates := rapid.SliceOfNDistinct(refs, 2, 20, rapid.ID).Draw(t, "templates")
			for _, derive := range []func(names.Ref) []string{names.Binding, names.Work} {
				uses := map[string]int{}
				for _, ref := range templates {
					for _, name := range derive(ref) {
						g.Expect(validation.IsDNS1123Subdomain(name)).To(BeEmpty(), name)
						uses[name]++
					}
				}
				for _, ref := range templates {
					candidates := derive(ref)
					g.Expect(uses[candidates[len(candidates)-1]]).To(Equal(1))
				}
			}
		})
	})

	It("lead from an execution namespace back to its member", func() {
		Expect(names.ExecutionNamespace("east")).To(Equal("karmada-es-east"))
		cluster, ok := names.ClusterOf("karmada-es-east")
		Expect([]any{cluster, ok}).To(HaveExactElements("east", true))
		_, ok = names.ClusterOf("east")
		Expect(ok).To(BeFalse())
	})
})
