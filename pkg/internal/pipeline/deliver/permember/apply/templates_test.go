package apply_test

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	jsonpatch "github.com/evanphx/json-patch/v5"
	workv1alpha2 "github.com/karmada-io/api/work/v1alpha2"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/navarch-io/navarch/pkg/internal/hub"
	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/place/removal"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/render/controller/works"
	"github.com/navarch-io/navarch/test/harness"
)

// startWithWorks also runs the controller that makes Works from templates.
func startWithWorks(ctx SpecContext) {
	start(ctx)
	runWorks()
}

func runWorks() {
	env.Run(&works.Controller{
		Hub: env.View, Events: env.Events, Templates: env.Templates, Outcomes: &hub.Outcomes{}, Brake: removal.Brake{Threshold: 20, Period: time.Minute},
		Autoscaled: func(context.Context, names.Ref) (bool, error) { return false, nil },
	})
}

// defineEverywhere gives the hub and the member a custom kind. Its schema is in YAML.
func defineEverywhere(ctx context.Context, group, version, kind, schema string) {
	GinkgoHelper()
	restart(ctx, func() {
		for _, cluster := range []*harness.Cluster{env.Hub, member} {
			crd := harness.NewCRD(group, kind)
			crd.Spec.Versions[0].Name = version
			Expect(yaml.Unmarshal([]byte(schema), crd.Spec.Versions[0].Schema.OpenAPIV3Schema)).To(Succeed())
			cluster.Make(ctx, crd)
			harness.Await(ctx, cluster, "", crd.Name, func(g Gomega, c *apiextensionsv1.CustomResourceDefinition) {
				g.Expect(c.Status.Conditions).To(ContainElement(And(HaveField("Type", apiextensionsv1.Established), HaveField("Status", apiextensionsv1.ConditionTrue))))
			})
		}
		env.Restart(ctx)
	})
	runWorks()
}

// The field managers stand for the three ways in which an author's tool can write a template.
const (
	byCreate     = "helm"
	byClientSide = "kubectl-client-side-apply"
	byServerSide = "kubectl"
)

// authored is a template that is bound to the member.
type authored struct {
	tool    string
	head    string
	last    []byte
	object  *unstructured.Unstructured
	binding *workv1alpha2.ResourceBinding
}

// author creates a template and its binding, and waits for the copy. spec is the inside of a YAML flow mapping.
func author(ctx context.Context, tool, apiVersion, kind, name, spec string) *authored {
	GinkgoHelper()
	t := &authored{tool: tool, head: fmt.Sprintf("apiVersion: %s, kind: %s, metadata: {namespace: %s, name: %s}", apiVersion, kind, ns, name)}
	t.write(ctx, spec)
	t.bind(ctx)
	return t
}

func (t *authored) bind(ctx context.Context) {
	GinkgoHelper()
	t.binding = harness.NewBinding(t.object, map[string]int32{member.Name: 0})
	env.Hub.Make(ctx, t.binding)
	t.await(ctx, "{}")
}

// write stores a version of the template, as its tool would.
func (t *authored) write(ctx context.Context, spec string) {
	GinkgoHelper()
	text, err := yaml.YAMLToJSON(fmt.Appendf(nil, "{%s, spec: {%s}}", t.head, spec))
	Expect(err).NotTo(HaveOccurred())
	t.object = &unstructured.Unstructured{}
	Expect(t.object.UnmarshalJSON(text)).To(Succeed())
	if t.tool == byClientSide {
		t.object.SetAnnotations(map[string]string{corev1.LastAppliedConfigAnnotation: string(text)})
		text, err = t.object.MarshalJSON()
		Expect(err).NotTo(HaveOccurred())
	}
	owner := client.FieldOwner(t.tool)
	switch {
	case t.tool == byServerSide:
		Expect(env.Hub.Patch(ctx, t.object, client.RawPatch(types.ApplyPatchType, text), owner)).To(Succeed())
	case t.last == nil:
		Eventually(ctx, func() error { return env.Hub.Create(ctx, t.object, owner) }).Should(Succeed())
	default:
		patch, err := jsonpatch.CreateMergePatch(t.last, text)
		Expect(err).NotTo(HaveOccurred())
		Expect(env.Hub.Patch(ctx, t.object, client.RawPatch(types.MergePatchType, patch), owner)).To(Succeed())
	}
	t.last = text
}

// relabel edits something else on the hub, and waits until that has reached the member.
func (t *authored) relabel(ctx context.Context, value string) {
	GinkgoHelper()
	env.Hub.Merge(ctx, t.object, `{"metadata":{"labels":{"edit":%q}}}`, value)
	Eventually(ctx, func(g Gomega) map[string]string { return t.inMember(ctx, g).GetLabels() }).Should(HaveKeyWithValue("edit", value))
}

func (t *authored) inMember(ctx context.Context, g Gomega) *unstructured.Unstructured {
	live := &unstructured.Unstructured{}
	live.SetGroupVersionKind(t.object.GroupVersionKind())
	g.Expect(member.Get(ctx, client.ObjectKeyFromObject(t.object), live)).To(Succeed())
	return live
}

// operate sets fields of the copy's spec, as an operator in the member would.
func (t *authored) operate(ctx context.Context, spec string) {
	GinkgoHelper()
	patch, err := yaml.YAMLToJSON([]byte("spec: " + spec))
	Expect(err).NotTo(HaveOccurred())
	Expect(member.Patch(ctx, t.inMember(ctx, Default), client.RawPatch(types.MergePatchType, patch), client.FieldOwner("operator"))).To(Succeed())
}

// await waits until the copy's spec has the given fields.
func (t *authored) await(ctx context.Context, spec string) {
	GinkgoHelper()
	var want any
	Expect(yaml.Unmarshal([]byte(spec), &want)).To(Succeed())
	Eventually(ctx, func(g Gomega) ([]byte, error) {
		return json.Marshal(trimmed(t.inMember(ctx, g).Object["spec"], want))
	}).Should(MatchYAML(spec))
}

// trimmed leaves the fields of got that want has.
func trimmed(got, want any) any {
	switch got := got.(type) {
	case map[string]any:
		fields, _ := want.(map[string]any)
		out := map[string]any{}
		for key := range fields {
			out[key] = trimmed(got[key], fields[key])
		}
		return out
	case []any:
		items, _ := want.([]any)
		for i := range min(len(got), len(items)) {
			got[i] = trimmed(got[i], items[i])
		}
	}
	return got
}

func (t *authored) work(ctx context.Context) *Work {
	GinkgoHelper()
	return harness.Await[Work](ctx, env.Hub, names.ExecutionNamespace(member.Name), names.Work(names.RefOf(t.object))[0])
}
