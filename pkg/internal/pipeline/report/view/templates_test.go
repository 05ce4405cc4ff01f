package view

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/navarch-io/navarch/pkg/internal/hub"
	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/claim"
)

var _ = Describe("On a hub that runs workloads, a template that no policy selects", func() {
	type keys = map[string]string
	var (
		helm     = metav1.ObjectMeta{Annotations: keys{"meta.helm.sh/release-name": "shop"}}
		argo     = metav1.ObjectMeta{Annotations: keys{"argocd.argoproj.io/tracking-id": "shop:/Kind:shop/name"}}
		flux     = metav1.ObjectMeta{Labels: keys{"kustomize.toolkit.fluxcd.io/name": "shop"}}
		instance = metav1.ObjectMeta{Labels: keys{"app.kubernetes.io/instance": "shop"}}
		owned    = metav1.ObjectMeta{Annotations: helm.Annotations, OwnerReferences: []metav1.OwnerReference{{Controller: new(true)}}}
	)
	of := func(kind string, meta metav1.ObjectMeta) template {
		ref := names.NewRef(schema.ParseGroupKind(kind), "shop", "web")
		return template{Template: claim.Template{Ref: ref, Versions: []string{"v1"}, Labels: meta.Labels}, meta: &meta}
	}

	DescribeTable("is a problem only if its release needs it", func(delivered metav1.ObjectMeta, kind string, own metav1.ObjectMeta, problem bool) {
		binding := &hub.Binding{}
		binding.Spec.Resource.APIVersion, binding.Spec.Resource.Kind = "apps/v1", "Deployment"
		binding.Spec.Resource.Namespace, binding.Spec.Resource.Name = "shop", "web"
		findings := judgeTemplates([]template{of("Deployment.apps", delivered), of(kind, own)}, []*hub.Binding{binding}, nil, true)
		Expect(len(findings) > 0 && findings[0].problem != "").To(Equal(problem))
	},
		Entry("a chart's Service", helm, "Service", helm, true),
		Entry("a chart's Role", helm, "Role.rbac.authorization.k8s.io", helm, true),
		Entry("an Argo CD application's Service", argo, "Service", argo, true),
		Entry("a Flux Kustomization's Secret", flux, "Secret", flux, true),
		Entry("a rendered chart's Service", instance, "Service", instance, true),
		Entry("a Flux Kustomization's Role, which may be for the hub", flux, "Role.rbac.authorization.k8s.io", flux, false),
		Entry("a StatefulSet's claim", instance, "PersistentVolumeClaim", instance, false),
		Entry("a Deployment's ReplicaSet", helm, "ReplicaSet.apps", owned, false),
		Entry("the hub's own Service", metav1.ObjectMeta{}, "Service", metav1.ObjectMeta{}, false),
	)
})
