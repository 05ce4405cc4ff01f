package registry_test

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/navarch-io/navarch/pkg/internal/interpreter"
	"github.com/navarch-io/navarch/pkg/internal/interpreter/lua"
	"github.com/navarch-io/navarch/pkg/internal/interpreter/registry"
	"github.com/navarch-io/navarch/pkg/internal/kube/manifest"
)

var runner = lua.New()

func object(text string, args ...any) *unstructured.Unstructured {
	GinkgoHelper()
	objects, err := manifest.Read(strings.NewReader(fmt.Sprintf(text, args...)))
	Expect(err).NotTo(HaveOccurred())
	return objects[0]
}

func widget(rest string) *unstructured.Unstructured {
	GinkgoHelper()
	return object(`{apiVersion: example.com/v1, kind: Widget, metadata: {name: w, namespace: shop, generation: 2}, %s}`, rest)
}

func scalable(apiVersion, kind, path string) *unstructured.Unstructured {
	group, version, _ := strings.Cut(apiVersion, "/")
	return object(`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: crd}, spec: {group: %s, names: {kind: %s},
		versions: [{name: %s, subresources: {status: {}, scale: {specReplicasPath: %s, statusReplicasPath: .status.size}}}]}}`, group, kind, version, path)
}

// customization takes pairs of field and script.
func customization(name string, target *unstructured.Unstructured, scripts ...string) *unstructured.Unstructured {
	c := object(`{apiVersion: config.karmada.io/v1alpha1, kind: ResourceInterpreterCustomization, metadata: {name: %s}, spec: {target: {apiVersion: %s, kind: %s}}}`,
		name, target.GetAPIVersion(), target.GetKind())
	for i := 0; i < len(scripts); i += 2 {
		Expect(unstructured.SetNestedField(c.Object, scripts[i+1], "spec", "customizations", scripts[i], "luaScript")).To(Succeed())
	}
	return c
}

func sourcesOf(objects ...*unstructured.Unstructured) registry.Sources {
	GinkgoHelper()
	sources, err := registry.Sources{}.With(objects...)
	Expect(err).NotTo(HaveOccurred())
	return sources
}

func ruleIn(sources registry.Sources, kind schema.GroupVersionKind) interpreter.Rule {
	return interpreter.NewRule(kind.GroupKind(), sources.Definitions()[kind], func(source, function string, args ...any) ([]any, error) {
		results, _, err := runner.Await(context.Background(), source, function, args...)
		return results, err
	})
}

func ruleFor(subject *unstructured.Unstructured, sources ...*unstructured.Unstructured) interpreter.Rule {
	return ruleIn(sourcesOf(sources...), subject.GroupVersionKind())
}

// beYAML matches a value by what it is as JSON.
func beYAML(text string) OmegaMatcher { return WithTransform(json.Marshal, MatchYAML(text)) }

var _ = Describe("A kind with a scale subresource", func() {
	var rule interpreter.Rule
	BeforeEach(func() { rule = ruleFor(widget(""), scalable("example.com/v1", "Widget", ".spec.pool.size")) })

	It("has replicas there, and the requirements of its Pod template", func() {
		w := widget(`spec: {pool: {size: 4}, template: {spec: {containers: [{resources: {requests: {cpu: 1}}}]}}}`)
		Expect(rule.HasReplicas()).To(BeTrue())
		Expect(rule.Needs(w)).To(And(HaveField("Replicas", int32(4)), HaveField("Requirements", beYAML(`resourceRequest: {cpu: "1"}`))))
		Expect(rule.SetReplicas(w, 1)).To(Succeed())
		Expect(w.Object["spec"]).To(HaveKeyWithValue("pool", beYAML(`size: 1`)))
		Expect(rule.Needs(widget("spec: {}"))).To(Equal(interpreter.Needs{Replicas: 1}))
		Expect(rule.Needs(widget("spec: {pool: {size: many}}"))).Error().To(MatchError(ContainSubstring(".spec.pool.size")))
	})

	It("does not compute with a quantity that is out of all range", func() {
		w := widget(`spec: {pool: {size: 4}, template: {spec: {containers: [{name: e999, resources: {requests: {cpu: 1}, limits: {cpu: "1e999"}}}]}}}`)
		Expect(rule.Needs(w)).To(Equal(interpreter.Needs{Replicas: 4}))
		Expect(interpreter.PodDetails(w)).To(BeEmpty())
	})

	It("keeps the member's count there under retain-replicas, also by the projected rule", func() {
		rule = ruleIn(registry.Projected(sourcesOf(scalable("example.com/v1", "Widget", ".spec.pool.size")).ForMembers()), widget("").GroupVersionKind())
		desired := widget(`spec: {pool: {size: 2}}`)
		desired.SetLabels(map[string]string{"resourcetemplate.karmada.io/retain-replicas": "true"})
		Expect(rule.Retain(desired, widget(`spec: {pool: {size: 5}}`))).To(Succeed())
		Expect(desired.Object["spec"]).To(beYAML(`pool: {size: 5}`))
	})

	DescribeTable("is healthy by its conditions", func(status string, want bool) { Expect(rule.Healthy(widget("status: " + status))).To(Equal(want)) },
		Entry("with no status", "null", true),
		Entry("when ready", `{observedGeneration: 2, conditions: [{type: Ready, status: "True"}]}`, true),
		Entry("when not ready", `{conditions: [{type: Ready, status: "False"}]}`, false),
		Entry("when stalled", `{conditions: [{type: Stalled, status: "True"}]}`, false),
		Entry("when behind", `{observedGeneration: 1}`, false),
		Entry("when behind, as a string", `{observedGeneration: "1"}`, false),
		Entry("when an earlier version was ready", `{conditions: [{type: Ready, status: "True", observedGeneration: 1}]}`, false),
		Entry("with fields of other shapes", `{observedGeneration: 7b6f, conditions: {ready: 1}}`, true),
	)

	It("reflects its whole status, and its generation only while the status lags", func() {
		Expect(rule.Reflect(widget(`status: {observedGeneration: 2, x: 1}`))).To(beYAML(`{observedGeneration: 2, x: 1}`))
		Expect(rule.Reflect(widget(`status: {observedGeneration: 1}`))).To(beYAML(`{observedGeneration: 1, navarch.io/generation: 2}`))
	})
})

var _ = Describe("A customization", func() {
	w := func() *unstructured.Unstructured { return widget("spec: {count: 3}") }
	with := func(scripts ...string) interpreter.Rule { return ruleFor(w(), customization("c", w(), scripts...)) }
	const getReplicas = `function GetReplicas(o) return o.spec.count, {nodeClaim = {tolerations = {}}, resourceRequest = {cpu = 0.5}} end`

	It("replaces the built-in rule for its own operations only", func() {
		web := object(`{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {replicas: 2}}`)
		rule := ruleFor(web, customization("c", web, "healthInterpretation", `function InterpretHealth() return true end`))
		Expect(rule.Healthy(web)).To(BeTrue())
		Expect(rule.Needs(web)).To(HaveField("Replicas", int32(2)))
		web.SetAPIVersion("apps/v2")
		Expect(ruleIn(sourcesOf(), web.GroupVersionKind()).Healthy(web)).To(BeFalse())
	})

	It("places a kind whole, but does not divide it, when it has no way to set replicas", func() {
		rule := with("replicaResource", getReplicas)
		Expect(rule.Needs(w())).To(HaveField("Requirements", beYAML(`resourceRequest: {cpu: 500m}`)))
		Expect(rule.SetReplicas(w(), 3)).To(Succeed())
		Expect(rule.SetReplicas(w(), 2)).To(MatchError(ContainSubstring("add replicaRevision")))
	})

	It("prefers components to replicas, and leaves such an object unscaled", func() {
		rule := ruleFor(w(), scalable("example.com/v1", "Widget", ".spec.count"),
			customization("c", w(), "replicaResource", getReplicas, "componentResource", `function GetComponents() return {{name = "a", replicas = 1}} end`))
		Expect(rule.HasReplicas()).To(BeFalse())
		Expect(rule.Needs(w())).To(beYAML(`{Replicas: 0, Requirements: null, Components: [{name: a, replicas: 1}]}`))
		subject := w()
		Expect(rule.SetReplicas(subject, 0)).To(Succeed())
		Expect(subject).To(Equal(w()))
	})

	It("retains on updates only, and cannot touch our marks or bring the member's metadata along", func() {
		rule := with("retention", `function Retain(desired, observed) return observed end`)
		desired, live := w(), widget("spec: {count: 9}, status: {x: 1}")
		desired.SetAnnotations(map[string]string{"navarch.io/manifest-hash": "new"})
		live.SetAnnotations(map[string]string{"navarch.io/manifest-hash": "old", "work.karmada.io/stale": "1", "local": "1"})
		live.SetResourceVersion("7")
		Expect(rule.Retain(desired, nil)).To(Succeed())
		Expect(desired.Object["spec"]).To(beYAML("count: 3"))
		Expect(rule.Retain(desired, live)).To(Succeed())
		Expect(desired.Object).To(And(HaveKeyWithValue("spec", beYAML("count: 9")), Not(HaveKey("status"))))
		Expect(desired.GetResourceVersion()).To(BeEmpty())
		Expect(desired.GetAnnotations()).To(And(HaveLen(3), HaveKey("local"), HaveKey("navarch.io/retention"), HaveKeyWithValue("navarch.io/manifest-hash", "new")))
	})

	DescribeTable("names itself when a result is wrong", func(field, script, message string) {
		rule := with(field, script)
		_, needs := rule.Needs(w())
		_, status := rule.Reflect(w())
		_, health := rule.Healthy(w())
		_, dependencies := rule.Dependencies(w())
		Expect([]error{needs, status, health, dependencies, rule.Retain(w(), w())}).To(ContainElement(MatchError(
			And(ContainSubstring(" of ResourceInterpreterCustomization c: "), ContainSubstring(message)))))
	},
		Entry(nil, "replicaResource", `function GetReplicas() return 1.5 end`, "a whole number"),
		Entry(nil, "replicaResource", `function GetReplicas() return -1 end`, "a whole number"),
		Entry(nil, "replicaResource", `function GetReplicas() return 1, {resourceRequest = {cpu = "lots"}} end`, "quantities must match"),
		Entry(nil, "componentResource", `function GetComponents() return {{name = "a"}, {name = "a"}} end`, "component 2 needs a name of its own"),
		Entry(nil, "componentResource", `function GetComponents() return {{name = "a", replicas = "1"}} end`, "replicas cannot be a string"),
		Entry(nil, "replicaResource", `function GetReplicas() return 1, {ResourceRequest = {cpu = "1e-999"}} end`, "out of range"),
		Entry(nil, "componentResource", `function GetComponents() return {{name = "a", replicaRequirements = {resourceRequest = {cpu = "1E999 "}}}} end`, "out of range"),
		Entry(nil, "statusReflection", `function ReflectStatus() end`, "it returned nil"),
		Entry(nil, "healthInterpretation", `function InterpretHealth() return "yes" end`, "it returned a string, and must return true or false"),
		Entry(nil, "dependencyInterpretation", `function GetDependencies() return {{kind = "Secret"}} end`, "dependency 1 needs"),
		Entry(nil, "retention", `function Retain(d) d.metadata.name = "other" return d end`, "the same apiVersion, kind, namespace and name"),
		Entry(nil, "retention", "function Retain(d)\nreturn d.a.b end", "line 2: attempt to index"),
	)

	It("does not quote a Secret", func() {
		secret := object(`{apiVersion: v1, kind: Secret, metadata: {name: s}, data: {k: aHVudGVyMg==}}`)
		_, err := ruleFor(secret, customization("c", secret, "healthInterpretation", `function InterpretHealth(s) error(s.data.k) end`)).Healthy(secret)
		Expect(err).To(MatchError(And(ContainSubstring("line 1"), Not(ContainSubstring("aHVu")))))
	})

	It("yields to one with an earlier name, except in dependencies, which are united", func() {
		sibling := func(name string, healthy bool) *unstructured.Unstructured {
			return customization(name, w(), "healthInterpretation", fmt.Sprintf(`function InterpretHealth() return %t end`, healthy), "dependencyInterpretation",
				fmt.Sprintf(`function GetDependencies() return {{apiVersion = "v1", kind = "Secret", name = %q}, {apiVersion = "v1", kind = "Secret", name = "both"}} end`, name))
		}
		sources := sourcesOf(sibling("b", true), sibling("a", false))
		rule := ruleIn(sources, w().GroupVersionKind())
		Expect(rule.Healthy(w())).To(BeFalse())
		Expect(rule.Dependencies(w())).To(HaveExactElements(HaveField("Name", "a"), HaveField("Name", "both"), HaveField("Name", "b")))
		Expect(ruleIn(registry.Projected(sources.ForMembers()), w().GroupVersionKind()).Dependencies(w())).To(HaveLen(3), "as a member has them")
		Expect(sources.Unused("a")).To(BeEmpty())
		Expect(sources.Unused("b")).To(ConsistOf(MatchError(HavePrefix("InterpretHealth of ResourceInterpreterCustomization b is not used: a has one"))))
	})

	It("reaches members with only what they run, and within a bound", func() {
		var all []*unstructured.Unstructured
		for i := range 9 {
			kind := object(`{apiVersion: example.com/v1, kind: K%d}`, i)
			all = append(all, customization(fmt.Sprint("c", i), kind, "replicaResource", getReplicas,
				"healthInterpretation", "function InterpretHealth() return true end --"+strings.Repeat("x", 60<<10)))
		}
		sources := sourcesOf(all...)
		Expect(sources.ForMembers()).To(And(HaveLen(9), HaveEach(HaveField("Scripts", HaveLen(1)))))
		projected := registry.Projected(sources.ForMembers())
		Expect(ruleIn(projected, schema.FromAPIVersionAndKind("example.com/v1", "K7")).Healthy(w())).To(BeTrue())
		Expect(ruleIn(projected, schema.FromAPIVersionAndKind("example.com/v1", "K8")).Healthy(w())).Error().To(MatchError(ContainSubstring("512 KiB")))
		Expect(sources.Unused("")).To(ConsistOf(MatchError(ContainSubstring("c8"))))
	})
})
