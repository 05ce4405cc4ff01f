package order_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/claim/dependency/order"
)

var _ = DescribeTable("MayHold",
	func(dependent, prerequisite names.Ref, outlasts string, want bool) {
		Expect(order.MayHold(dependent, prerequisite, map[string]string{v1alpha1.OutlastsAnnotation: outlasts})).To(Equal(want))
	},
	Entry("within a namespace", web, config, "", true),
	Entry("its own Namespace", web, shop, "", true),
	Entry("a cluster-scoped dependent", crd, web, "", true),
	Entry("an add-on", names.Ref{Kind: "Pod", Namespace: "kube-system", Name: "a"}, crd, "", true),
	Entry("another namespace's", web, names.Ref{Kind: "Pod", Namespace: "bank", Name: "a"}, "shopping,bank", false),
	Entry("a cluster-scoped prerequisite", web, crd, "", false),
	Entry("a Namespace, which its tenant may be able to annotate", shop, crd, "", false),
	Entry("one that lists the namespace", web, crd, "bank, shop", true),
	Entry("one that lists all", web, crd, "*", true),
)

var _ = DescribeTable("Secured",
	func(wanted, got string, underWay, settled bool) {
		parse := func(text string) map[string]string {
			short, err := labels.ConvertSelectorToLabelsMap(text)
			Expect(err).NotTo(HaveOccurred())
			all := map[string]string{"team": text}
			for key, value := range short {
				all["pod-security.kubernetes.io/"+key] = value
			}
			return all
		}
		Expect(order.Secured(order.PodSecurity(parse(wanted)), parse(got), false)).To(Equal(underWay))
		Expect(order.Secured(order.PodSecurity(parse(wanted)), parse(got), true)).To(Equal(settled))
	},
	Entry(nil, "enforce=baseline", "enforce=baseline,warn=restricted", true, true),
	Entry(nil, "enforce=baseline", "", false, false),
	Entry(nil, "enforce=restricted", "enforce=baseline", false, false),
	Entry(nil, "enforce=baseline", "enforce=restricted", false, true),
	Entry(nil, "enforce=restricted,enforce-version=latest", "enforce=restricted,enforce-version=v1.0", false, false),
	Entry(nil, "enforce=baseline", "enforce=restricted,enforce-version=v1.0", false, false),
	Entry(nil, "enforce=restricted,enforce-version=v1.9", "enforce=restricted,enforce-version=v1.30", false, true),
	Entry(nil, "enforce=restricted,enforce-version=v1.30", "enforce=restricted", false, true),
	Entry(nil, "enforce=privileged", "", false, true),
	Entry(nil, "warn=restricted", "", false, true),
)
