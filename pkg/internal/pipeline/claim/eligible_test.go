package claim_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/claim"
)

var _ = Describe("Eligibility", func() {
	type labels = map[string]string

	DescribeTable("is denied with a reason", func(ref names.Ref, labels labels, why string) {
		Expect(claim.Ineligible(ref, &metav1.ObjectMeta{Labels: labels}, false)).To(ContainSubstring(why))
	},
		Entry(nil, names.Ref{Group: "work.karmada.io", Kind: "Work"}, nil, "its kind"),
		Entry(nil, names.Ref{Group: "navarch.io", Kind: "Member"}, nil, "its kind"),
		Entry(nil, names.Ref{Group: "coordination.k8s.io", Kind: "Lease"}, nil, "its kind"),
		Entry(nil, names.Ref{Kind: "Event"}, nil, "its kind"),
		Entry(nil, names.Ref{Kind: "Secret", Namespace: "karmada-cluster"}, nil, "control plane"),
		Entry(nil, names.Ref{Kind: "Secret", Namespace: "karmada-es-east"}, nil, "control plane"),
		Entry(nil, names.Ref{Kind: "Namespace", Name: "navarch-system"}, nil, "control plane"),
		Entry(nil, web.Ref, labels{"karmada.io/system": "true"}, "control plane"),
		Entry(nil, web.Ref, labels{"resourcetemplate.karmada.io/claimed-by": "x"}, "claimed-by"),
		Entry(nil, names.Ref{Kind: "ConfigMap", Namespace: "kube-system", Name: "extension-apiserver-authentication"}, nil, "API server"),
	)

	It("is denied to what a controller owns only on a hub that runs workloads", func() {
		owned := &metav1.ObjectMeta{OwnerReferences: []metav1.OwnerReference{{Controller: new(true)}}}
		Expect(claim.Ineligible(web.Ref, owned, true)).To(ContainSubstring("a controller"))
		Expect(claim.Ineligible(web.Ref, owned, false)).To(BeEmpty())
		Expect(claim.Ineligible(web.Ref, &metav1.ObjectMeta{OwnerReferences: []metav1.OwnerReference{{}}}, true)).To(BeEmpty())
	})

	DescribeTable("for auto-propagation", func(name string, labels labels, dedicated, shared bool) {
		namespace := &metav1.ObjectMeta{Name: name, Labels: labels}
		Expect(claim.AutoPropagated(namespace, false)).To(Equal(dedicated))
		Expect(claim.AutoPropagated(namespace, true)).To(Equal(shared))
	},
		Entry(nil, "shop", nil, true, false),
		Entry(nil, "shop", labels{"navarch.io/auto-propagate": "true"}, true, true),
		Entry(nil, "shop", labels{"navarch.io/auto-propagate": "true", "namespace.karmada.io/skip-auto-propagation": "TRUE"}, false, false),
		Entry(nil, "shop", labels{"namespace.karmada.io/skip-auto-propagation": "false"}, true, false),
		Entry(nil, "credentials", labels{"karmada.io/system": "true"}, false, false),
		Entry(nil, "default", labels{"navarch.io/auto-propagate": "true"}, false, false),
		Entry(nil, "kube-public", nil, false, false),
		Entry(nil, "karmada-system", nil, false, false),
	)
})
