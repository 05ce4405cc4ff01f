package main

import (
	"strings"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"sigs.k8s.io/yaml"
)

func TestAPIDoc(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "API reference")
}

var _ = Describe("A kind's table", func() {
	It("has a row for each field, and points to fields that it has shown before", func() {
		var root schema
		Expect(yaml.UnmarshalStrict([]byte(`
properties:
  kind: {type: string}
  spec:
    type: object
    required: [from]
    properties:
      from:
        type: array
        maxItems: 5
        description: "Either a | b,\nor neither."
        items: &end
          type: object
          properties:
            mode: {type: string, default: A, enum: [A, ""]}
            ports: {type: array, items: {type: integer, minimum: 1, maximum: 65535}}
      to: {type: object, additionalProperties: *end}
`), &root)).To(Succeed())
		var out strings.Builder
		tables{out: &out, first: map[string]place{}}.write("Route", root)
		Expect(strings.Split(strings.ReplaceAll(out.String(), "`", "'"), "\n")[2:]).To(Equal([]string{
			`| 'spec' | object |  |  |`,
			`| 'spec.from' | list of object | required; items ≤ 5 | Either a \| b, or neither. |`,
			`| 'spec.from[].mode' | string | default 'A'; one of 'A', '""' |  |`,
			`| 'spec.from[].ports' | list of integer | each: 1 to 65535 |  |`,
			`| 'spec.to' | map of object |  | Fields as in 'spec.from[]'. |`,
			``,
		}))
	})
})
