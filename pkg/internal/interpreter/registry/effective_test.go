package registry_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/navarch-io/navarch/pkg/internal/interpreter/registry"
)

var _ = DescribeTable("A customization for v1, once the hub prefers v2,", func(conversion string, applies bool) {
	crd := object(`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: crd}, spec: {group: example.com, names: {kind: Widget},
		conversion: {strategy: %s}, versions: [{name: v2, served: true}, {name: v1, served: true}, {name: v3, served: false}]}}`, conversion)
	sources, err := registry.Sources{}.With(crd, customization("rule", widget(""), "healthInterpretation", "function InterpretHealth() return true end"))
	Expect(err).NotTo(HaveOccurred())
	v2 := schema.GroupVersionKind{Group: "example.com", Version: "v2", Kind: "Widget"}
	for _, rules := range []registry.Sources{sources, registry.Projected(sources.ForMembers())} {
		scripted := len(rules.Definitions()[v2].Scripts) > 0
		Expect(scripted).To(Equal(applies))
	}
},
	Entry("applies to v2 if the versions have the same fields", "None", true),
	Entry("does not if a webhook converts them", "Webhook", false),
)
