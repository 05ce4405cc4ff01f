package claim_test

import (
	"fmt"
	"strings"

	policyv1alpha1 "github.com/karmada-io/api/policy/v1alpha1"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"pgregory.net/rapid"

	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/claim"
)

type selector = policyv1alpha1.ResourceSelector

var (
	web = claim.Template{
		Ref: names.Ref{Group: "apps", Kind: "Deployment", Namespace: "shop", Name: "web"}, Versions: []string{"v1", "v1beta1"}, Labels: map[string]string{"team": "a"},
	}
	byKind  = deployments("", "", "")
	byLabel = deployments("", "", "a")
	byName  = deployments("", "web", "")
	missing = deployments("", "other", "")
)

func deployments(namespace, name, team string) selector {
	s := selector{APIVersion: "apps/v1", Kind: "Deployment", Namespace: namespace, Name: name}
	if team != "" {
		s.LabelSelector = &metav1.LabelSelector{MatchLabels: map[string]string{"team": team}}
	}
	return s
}

// key reads "namespace/name", or "/name" for a cluster-wide policy.
func key(text string) types.NamespacedName {
	namespace, name, _ := strings.Cut(text, "/")
	return types.NamespacedName{Namespace: namespace, Name: name}
}

func policy(name string, priority int32, selectors ...selector) *claim.Policy {
	return &claim.Policy{
		ObjectMeta: metav1.ObjectMeta{Namespace: key(name).Namespace, Name: key(name).Name, UID: types.UID("uid-" + key(name).Name)},
		Spec:       policyv1alpha1.PropagationSpec{Priority: &priority, ResourceSelectors: selectors},
	}
}

func preempting(name string, priority int32) *claim.Policy {
	p := policy(name, priority, byName)
	p.Spec.Preemption = policyv1alpha1.PreemptAlways
	return p
}

func deleted(p *claim.Policy) *claim.Policy {
	p.DeletionTimestamp = new(metav1.Now())
	return p
}

var _ = Describe("Match", func() {
	DescribeTable("ranks a policy's best selector", func(p *claim.Policy, want claim.Rank) { Expect(claim.Match(p, web)).To(Equal(want)) },
		Entry("kind", policy("shop/p", 0, byKind), claim.ByKind),
		Entry("label", policy("shop/p", 0, byKind, byLabel), claim.ByLabel),
		Entry("name", policy("shop/p", 0, byName, byLabel), claim.ByName),
		Entry("name, whatever the labels", policy("shop/p", 0, deployments("", "web", "b")), claim.ByName),
		Entry("another name, whatever the labels", policy("shop/p", 0, deployments("", "other", "a")), claim.NoMatch),
		Entry("other labels", policy("shop/p", 0, deployments("", "", "b")), claim.NoMatch),
		Entry("a policy of another namespace", policy("other/p", 0, deployments("shop", "web", "")), claim.NoMatch),
		Entry("cluster-wide", policy("/p", 0, byKind), claim.ByKind),
		Entry("cluster-wide, for another namespace", policy("/p", 0, deployments("other", "web", "")), claim.NoMatch),
		Entry("a version that is not preferred", policy("/p", 0, selector{APIVersion: "apps/v1beta1", Kind: "Deployment"}), claim.ByKind),
		Entry("a version that is not served", policy("/p", 0, selector{APIVersion: "apps/v2", Kind: "Deployment"}), claim.NoMatch),
		Entry("another group", policy("/p", 0, selector{APIVersion: "example.com/v1", Kind: "Deployment"}), claim.NoMatch),
	)

	It("reaches into kube-* only where the namespace is named", func() {
		addOn := web
		addOn.Namespace = "kube-system"
		Expect(claim.Match(policy("/p", 0, byKind, byLabel, byName), addOn)).To(Equal(claim.NoMatch))
		Expect(claim.Match(policy("/p", 0, deployments("kube-system", "", "")), addOn)).To(Equal(claim.ByKind))
		Expect(claim.Match(policy("kube-system/p", 0, byKind), addOn)).To(Equal(claim.ByKind))
	})

	DescribeTable("takes what every cluster has its own of only by name", func(ref names.Ref, labels map[string]string) {
		template := claim.Template{Ref: ref, Versions: []string{"v1"}, Labels: labels}
		s := selector{APIVersion: ref.GroupKind().WithVersion("v1").GroupVersion().String(), Kind: ref.Kind}
		Expect(claim.Match(policy("/p", 0, s), template)).To(Equal(claim.NoMatch))
		s.Name = ref.Name
		Expect(claim.Match(policy("/p", 0, s), template)).To(Equal(claim.ByName))
	},
		Entry(nil, names.Ref{Kind: "Namespace", Name: "default"}, nil),
		Entry(nil, names.Ref{Kind: "Namespace", Name: "kube-system"}, nil),
		Entry(nil, names.Ref{Kind: "ConfigMap", Namespace: "shop", Name: "kube-root-ca.crt"}, nil),
		Entry(nil, names.Ref{Kind: "Service", Namespace: "default", Name: "kubernetes"}, nil),
		Entry(nil, names.Ref{Group: "rbac.authorization.k8s.io", Kind: "ClusterRole", Name: "view"}, map[string]string{"kubernetes.io/bootstrapping": "rbac-defaults"}),
	)
})

var _ = Describe("Decide", func() {
	DescribeTable("picks", func(holder, want string, policies ...*claim.Policy) {
		Expect(claim.MarkFor(claim.Decide(web, key(holder), policies)).Policy).To(Equal(key(want)))
	},
		Entry("nobody if nothing matches", "shop/a", "", policy("shop/a", 0, missing)),
		Entry("a namespaced policy over any cluster-wide one", "", "shop/b", policy("/a", 9, byName), policy("shop/b", -1, byKind)),
		Entry("priority over the closer selector", "", "shop/b", policy("shop/a", 0, byName), policy("shop/b", 1, byKind)),
		Entry("the closer selector over the name", "", "shop/b", policy("shop/a", 0, byKind), policy("shop/b", 0, byLabel)),
		Entry("the first name", "", "/a", policy("/b", 0, byKind), policy("/a", 0, byKind)),
		Entry("the holder over a better policy", "/a", "/a", policy("/a", 0, byKind), policy("shop/a", 9, byName)),
		Entry("the next when the holder is being deleted", "shop/a", "/b", deleted(policy("shop/a", 0, byKind)), policy("/b", 0, byKind)),
		Entry("the next when the holder stops matching", "shop/a", "/b", policy("shop/a", 0, missing), policy("/b", 0, byKind)),
		Entry("a preempting policy of higher priority", "shop/a", "shop/b", policy("shop/a", 0, byName), preempting("shop/b", 1)),
		Entry("the holder over a preempting equal, however close its selector", "shop/b", "shop/b", policy("shop/b", 1, byKind), preempting("shop/a", 1)),
		Entry("a preempting namespaced policy over any cluster-wide holder", "/a", "shop/b", policy("/a", 9, byName), preempting("shop/b", 0)),
		Entry("a namespaced holder over a preempting cluster-wide policy", "shop/a", "shop/a", policy("shop/a", 0, byKind), preempting("/b", 9)),
		Entry("the highest of those that preempt", "/a", "/c", policy("/a", 0, byKind), preempting("/b", 1), preempting("/c", 2), policy("/d", 3, byName)),
	)

	It("depends on no order, and stands by its choice", func() {
		rapid.Check(GinkgoT(), func(t *rapid.T) {
			g := NewWithT(t)
			var policies []*claim.Policy
			for i := range rapid.IntRange(1, 8).Draw(t, "count") {
				name := fmt.Sprintf("%s/p%d", rapid.SampledFrom([]string{"", "shop", "other"}).Draw(t, "namespace"), i)
				p := policy(name, rapid.Int32Range(-1, 1).Draw(t, "priority"), rapid.SampledFrom([]selector{byKind, byLabel, byName, missing}).Draw(t, "selector"))
				if rapid.Bool().Draw(t, "preempts") {
					p = preempting(name, *p.Spec.Priority)
				}
				policies = append(policies, p)
			}
			holder := claim.MarkFor(rapid.SampledFrom(policies).Draw(t, "holder")).Policy
			winner := claim.Decide(web, holder, policies)
			g.Expect(claim.Decide(web, holder, rapid.Permutation(policies).Draw(t, "order"))).To(BeIdenticalTo(winner))
			g.Expect(claim.Decide(web, claim.MarkFor(winner).Policy, policies)).To(BeIdenticalTo(winner))
		})
	})
})

var _ = Describe("A Mark", func() {
	It("replaces any other, and leaves the rest of the metadata", func() {
		object := &metav1.ObjectMeta{Labels: map[string]string{"a": "b"}}
		for _, p := range []*claim.Policy{policy("shop/a", 0), policy("/b", 0), policy("shop/c", 0), nil} {
			claim.MarkFor(p).Stamp(object)
			Expect(claim.MarkOn(object)).To(Equal(claim.MarkFor(p)))
		}
		Expect(object.Labels).To(Equal(map[string]string{"a": "b"}))
		Expect(object.Annotations).To(BeEmpty())
	})

	It("is a copy when half of it is there, or another hub delivered it", func() {
		object := &metav1.ObjectMeta{}
		claim.MarkFor(policy("shop/a", 0)).Stamp(object)
		Expect(claim.Copied(object)).To(BeFalse())
		Expect(claim.Copied(&metav1.ObjectMeta{Labels: object.Labels})).To(BeTrue())
		Expect(claim.Copied(&metav1.ObjectMeta{Annotations: object.Annotations})).To(BeTrue())
		object.Labels["karmada.io/managed"] = "true"
		Expect(claim.Copied(object)).To(BeTrue())
	})
})
