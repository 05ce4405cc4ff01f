package order_test

import (
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/claim/dependency/order"
)

func FuzzDependsOn(f *testing.F) {
	f.Add("apps/namespaces/shop/Deployment/db, /namespaces/shop/Secret/login,\n")
	f.Add("rbac.authorization.k8s.io/ClusterRole/system:viewer,/Namespace/shop,/Namespace/shop")
	f.Add("v1/ConfigMap/..")
	f.Fuzz(func(t *testing.T, text string) {
		g := NewWithT(t)
		refs, err := order.DependsOn(map[string]string{v1alpha1.DependsOnAnnotation: text})
		if err != nil {
			g.Expect(len(err.Error())).To(BeNumerically("<", 4096), "it must fit in a condition")
			return
		}
		var written []string
		for _, ref := range refs {
			// It becomes one step of a request's path.
			g.Expect(ref.Name).NotTo(Or(BeElementOf("", ".", ".."), ContainSubstring("/")))
			written = append(written, order.Format(ref))
		}
		g.Expect(order.DependsOn(map[string]string{v1alpha1.DependsOnAnnotation: strings.Join(written, ",")})).To(Equal(refs))
		var work metav1.ObjectMeta
		order.SetNeeds(&work, refs)
		g.Expect(order.Needs(&work)).To(ConsistOf(refs))
	})
}
