package render_test

import (
	"fmt"

	workv1alpha2 "github.com/karmada-io/api/work/v1alpha2"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/interpreter"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/claim"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/place/scheduler"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/render"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/render/override"
)

var _ = Describe("A member's copy", func() {
	template, rule := deployment("", "replicas: 5"), interpreter.BuiltIn(interpreter.Deployment)
	binding := &workv1alpha2.ResourceBinding{Spec: workv1alpha2.ResourceBindingSpec{Replicas: 5}}
	policies := func(overriders string) []*override.Policy {
		var policy override.Policy
		Expect(yaml.Unmarshal(fmt.Appendf(nil, `{metadata: {name: p}, spec: {overrideRules: [{targetCluster: {clusterNames: [m1]}, overriders: {%s}}]}}`, overriders), &policy)).To(Succeed())
		return []*override.Policy{&policy}
	}
	copyFor := func(member string, replicas int32, overriders string) render.Copy {
		made, err := render.Manifest(template, rule, binding, scheduler.Share{Name: member, Replicas: replicas}, nil, policies(overriders))
		Expect(err).NotTo(HaveOccurred())
		return made
	}

	It("has a hash that follows what its overrides change, and not its share", func() {
		const pauses = "plaintext: [{operator: add, path: /spec/paused, value: true}]"
		plain := revision(template).Hash
		Expect(copyFor("m1", 2, pauses).Hash).To(And(Not(Equal(plain)), Equal(copyFor("m1", 3, pauses).Hash)))
		Expect(copyFor("m2", 2, pauses)).To(And(HaveField("Hash", plain), HaveField("Overrides", BeEmpty())))
		Expect(copyFor("m1", 2, "labelsOverrider: [{operator: remove, value: {absent: a}}]")).To(And(HaveField("Hash", plain), HaveField("Changed", false), HaveField("Overrides", HaveLen(1))))
	})

	It("is overridden after its share is set, and before the marks, which no override can forge", func() {
		work := newWork()
		source := render.Source{Template: template, Rule: rule, Binding: binding, Revision: revision(template).With(template, policies(
			`plaintext: [{operator: replace, path: /spec/replicas, value: 7}], annotationsOverrider: [{operator: add, value: {navarch.io/hub: other}}]`))}
		Expect(render.Work(work, source, scheduler.Share{Name: "m1", Replicas: 2})).Error().NotTo(HaveOccurred())
		manifest, err := render.Parse(work.Spec.Workload.Manifests[0])
		Expect(err).NotTo(HaveOccurred())
		Expect([]int32{interpreter.Replicas(manifest), render.Replicas(work, 2)}).To(HaveEach(int32(7)))
		Expect(manifest.GetAnnotations()).NotTo(HaveKey("navarch.io/hub"))
		Expect(work.Annotations).To(HaveKey(v1alpha1.OverridesHashAnnotation))

		source.Revision = revision(template)
		Expect(render.Work(work, source, scheduler.Share{Name: "m1", Replicas: 2})).Error().NotTo(HaveOccurred())
		Expect(work.Annotations).NotTo(HaveKey(v1alpha1.OverridesHashAnnotation))
		Expect(render.Replicas(work, 2)).To(BeEquivalentTo(2))
	})
})

var _ = It("A Secret's hash cannot be had from its data alone, and its salt goes to no member", func() {
	secret := object(`{apiVersion: v1, kind: Secret, metadata: {name: a}, data: {password: aHVzaA==}}`)
	guess := revision(secret)
	Expect(claim.Salt(secret, func() string { return "first" })).To(Equal("first"))
	Expect(claim.Salt(secret, func() string { return "second" })).To(Equal("first"))
	Expect(revision(secret).TemplateHash).NotTo(Equal(guess.TemplateHash))
	Expect(rendered(newWork(), secret, workv1alpha2.ResourceBindingSpec{}, scheduler.Share{}).GetAnnotations()).NotTo(ContainElement("first"))
	Expect(claim.Salt(deployment("", ""), func() string { return "first" })).To(BeEmpty())
})
