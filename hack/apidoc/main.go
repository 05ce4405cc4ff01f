// Command apidoc prints the API reference, as Markdown, from a folder of CRDs.
//
//	apidoc DIR
package main

import (
	"cmp"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"slices"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"sigs.k8s.io/yaml"
)

const preface = `<!-- Generated from crds/ by hack/apidoc. Do not edit: run make generate. -->
# API reference

Every kind that ` + "`navarch init`" + ` installs, as its schema has it. ` + "`[]`" + ` steps into a list, and ` + "`*`" + ` into a map. A required field is
required only where its parent is present. Rules that span fields, and the fields that are refused, are in [crds/admission](../../crds/admission).

| Kind | API version | Scope | Purpose |
|---|---|---|---|
`

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: apidoc DIR")
	}
	crds, err := read(os.Args[1])
	if err != nil {
		log.Fatal(err)
	}
	fmt.Print(reference(crds))
}

func read(dir string) ([]apiextensionsv1.CustomResourceDefinitionSpec, error) {
	paths, err := filepath.Glob(filepath.Join(dir, "*.yaml"))
	if len(paths) == 0 {
		return nil, cmp.Or(err, fmt.Errorf("%s has no CRDs", dir))
	}
	var crds []apiextensionsv1.CustomResourceDefinitionSpec
	for _, path := range paths {
		var crd apiextensionsv1.CustomResourceDefinition
		data, err := os.ReadFile(path)
		if err == nil {
			err = yaml.Unmarshal(data, &crd)
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
		crds = append(crds, crd.Spec)
	}
	// Kinds that users write come first, and a namespaced kind comes before its cluster-scoped one, so that later tables can refer to them.
	rank := func(crd apiextensionsv1.CustomResourceDefinitionSpec) int {
		switch {
		case crd.Group == "policy.karmada.io":
			return 0
		case strings.HasSuffix(crd.Names.Kind, "Policy"):
			return 1
		}
		return 2
	}
	slices.SortFunc(crds, func(a, b apiextensionsv1.CustomResourceDefinitionSpec) int {
		return cmp.Or(rank(a)-rank(b), cmp.Compare(a.Group, b.Group),
			cmp.Compare(strings.TrimPrefix(a.Names.Kind, "Cluster"), strings.TrimPrefix(b.Names.Kind, "Cluster")), cmp.Compare(b.Scope, a.Scope))
	})
	return crds, nil
}

func reference(crds []apiextensionsv1.CustomResourceDefinitionSpec) string {
	var index, kinds strings.Builder
	tables := tables{out: &kinds, first: map[string]place{}}
	for _, crd := range crds {
		kind, version := crd.Names.Kind, crd.Versions[0]
		schema := version.Schema.OpenAPIV3Schema
		purpose, _, _ := strings.Cut(cell(schema.Description), ". ")
		fmt.Fprintf(&index, "| %s | `%s/%s` | %s | %s |\n", link(kind), crd.Group, version.Name, crd.Scope, strings.TrimSuffix(purpose, "."))

		fmt.Fprintf(&kinds, "\n## %s\n\n", kind)
		if schema.Description != "" {
			fmt.Fprintf(&kinds, "%s\n\n", cell(schema.Description))
		}
		fmt.Fprintf(&kinds, "For kubectl: `%s`.\n\n", strings.Join(append([]string{crd.Names.Plural + "." + crd.Group}, crd.Names.ShortNames...), "`, `"))
		tables.write(kind, *schema)
	}
	return preface + index.String() + kinds.String()
}

func link(kind string) string { return fmt.Sprintf("[%s](#%s)", kind, strings.ToLower(kind)) }
