package main

import (
	"math"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
)

const (
	// quantityPattern has a whole exponent of two digits: the library computes ten to any power, which can take hours.
	quantityPattern = `^[+-]?([0-9]{1,128}(\.[0-9]{0,32})?|\.[0-9]{1,32})([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,2})?$`
	// timePattern is stricter than the format date-time, which allows times that Go does not read.
	timePattern = `^[0-9]{4}-[0-9]{2}-[0-9]{2}T[0-9]{2}:[0-9]{2}:[0-9]{2}(\.[0-9]{1,9})?(Z|[+-]([01][0-9]|2[0-3]):[0-5][0-9])$`
)

// bound makes a schema refuse the values that its Go type cannot decode. One such object,
// in any namespace, would stop the manager's watch of the whole kind.
func bound(schema *apiextensionsv1.JSONSchemaProps) {
	switch {
	case schema.XIntOrString && strings.Contains(schema.Pattern, "[KMGTPE]i"):
		schema.Pattern = quantityPattern
	case schema.XIntOrString, schema.Format == "int32":
		if schema.Minimum == nil {
			schema.Minimum = new(float64(math.MinInt32))
		}
		if schema.Maximum == nil {
			schema.Maximum = new(float64(math.MaxInt32))
		}
	case schema.Format == "date-time" && schema.Pattern == "":
		schema.Pattern = timePattern
	}
	for name, field := range schema.Properties {
		bound(&field)
		schema.Properties[name] = field
	}
	if items := schema.Items; items != nil && items.Schema != nil {
		bound(items.Schema)
	}
	if values := schema.AdditionalProperties; values != nil && values.Schema != nil {
		bound(values.Schema)
	}
}
