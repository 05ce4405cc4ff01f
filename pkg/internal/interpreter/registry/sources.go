package registry

import (
	"cmp"
	"context"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"sync"
	"time"

	configv1alpha1 "github.com/karmada-io/api/config/v1alpha1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/navarch-io/navarch/pkg/internal/interpreter"
	"github.com/navarch-io/navarch/pkg/internal/kube/dynamiccache"
)

// Customization is a ResourceInterpreterCustomization.
type Customization = configv1alpha1.ResourceInterpreterCustomization

// The kinds that rules are made from.
var (
	customizationKind = schema.GroupKind{Group: configv1alpha1.GroupName, Kind: configv1alpha1.ResourceKindResourceInterpreterCustomization}
	//go:embed bundled/*.yaml
	bundledFiles embed.FS
)

// Sources holds the CRDs and customizations that rules are made from, besides the bundled rules. The zero value is ready to use.
type Sources struct {
	// shapes has what CRDs say about their kinds, such as subresources. It has no scripts.
	shapes map[schema.GroupVersionKind]interpreter.Definition
	// defaults has those of the CRDs' schemas.
	defaults map[schema.GroupVersionKind][]interpreter.Default
	// scripts has the customizations' scripts by target kind.
	scripts map[schema.GroupVersionKind][]datedScript
	// preferred has the preferred version of each kind whose CRD has no conversion, so that all its versions have the same fields.
	preferred map[schema.GroupKind]string
}

// datedScript is a script, and when its customization was created.
type datedScript struct {
	interpreter.Script
	created time.Time
}

// New returns a Registry of the hub's rules. It reads them once, and again at each Reload.
func New(reader client.Reader) *Registry {
	return &Registry{read: func(ctx context.Context) (sources Sources, err error) {
		var crds apiextensionsv1.CustomResourceDefinitionList
		var customizations configv1alpha1.ResourceInterpreterCustomizationList
		for _, list := range []client.ObjectList{&crds, &customizations} {
			if err := reader.List(ctx, list, client.UnsafeDisableDeepCopy); err != nil {
				if _, early := errors.AsType[*cache.ErrCacheNotStarted](err); early {
					err = dynamiccache.ErrNotSynced
				}
				return sources, fmt.Errorf("reading the interpreter rules: %w", err)
			}
		}
		for i := range crds.Items {
			sources.addCRD(&crds.Items[i])
		}
		for i := range customizations.Items {
			sources.addCustomization(&customizations.Items[i])
		}
		return sources, nil
	}}
}

// With returns the rules as they would be if the CRDs and customizations among objects were applied.
func (r *Registry) With(objects ...*unstructured.Unstructured) *Registry {
	return &Registry{read: func(ctx context.Context) (Sources, error) {
		sources, err := r.Sources(ctx)
		if err != nil {
			return sources, err
		}
		return sources.With(objects...)
	}}
}

// SlimCRD is a cache's transform that drops what rules do not need of a CRD, which is nearly all of its size.
func SlimCRD(object any) (any, error) {
	if accessor, ok := object.(metav1.Object); ok {
		accessor.SetManagedFields(nil)
		accessor.SetAnnotations(nil)
	}
	if crd, ok := object.(*apiextensionsv1.CustomResourceDefinition); ok {
		for _, version := range crd.Spec.Versions {
			if version.Schema != nil {
				version.Schema.OpenAPIV3Schema = onlyDefaults(version.Schema.OpenAPIV3Schema)
			}
		}
	}
	return object, nil
}

// IsSource reports whether an object is a CRD or a customization.
func IsSource(object *unstructured.Unstructured) bool {
	kind := object.GroupVersionKind().GroupKind()
	return kind == interpreter.CRD || kind == customizationKind
}

// With returns a copy in which the CRDs and customizations among objects replace those of their names.
func (s Sources) With(objects ...*unstructured.Unstructured) (Sources, error) {
	s.shapes, s.defaults, s.scripts, s.preferred = maps.Clone(s.shapes), maps.Clone(s.defaults), maps.Clone(s.scripts), maps.Clone(s.preferred)
	converter := runtime.DefaultUnstructuredConverter
	for _, object := range objects {
		var err error
		switch object.GroupVersionKind().GroupKind() {
		case interpreter.CRD:
			var crd apiextensionsv1.CustomResourceDefinition
			err = converter.FromUnstructured(object.Object, &crd)
			s.addCRD(&crd)
		case customizationKind:
			var customization Customization
			// The decoding is strict, because a misspelled operation would otherwise be ignored.
			err = converter.FromUnstructuredWithValidation(object.Object, &customization, true)
			if target := customization.Spec.Target; err == nil && (customization.Name == "" || target.APIVersion == "" || target.Kind == "") {
				err = errors.New("it needs metadata.name, spec.target.apiVersion and spec.target.kind")
			}
			for kind, scripts := range s.scripts {
				s.scripts[kind] = slices.DeleteFunc(slices.Clone(scripts), func(d datedScript) bool { return d.Origin == customization.Name })
			}
			s.addCustomization(&customization)
		}
		if err != nil {
			return s, fmt.Errorf("the %s %q: %w", object.GetKind(), object.GetName(), err)
		}
	}
	return s, nil
}

func (s *Sources) addCRD(crd *apiextensionsv1.CustomResourceDefinition) {
	s.notePreferred(crd)
	for _, version := range crd.Spec.Versions {
		shape := interpreter.Definition{CRD: true}
		if sub := version.Subresources; sub != nil {
			shape.StatusSubresource = sub.Status != nil
			if sub.Scale != nil {
				shape.SpecReplicasPath, shape.StatusReplicasPath = sub.Scale.SpecReplicasPath, sub.Scale.StatusReplicasPath
			}
		}
		kind := schema.GroupVersionKind{Group: crd.Spec.Group, Version: version.Name, Kind: crd.Spec.Names.Kind}
		s.setShape(kind, shape)
		s.setDefaults(kind, version.Schema)
	}
}

func (s *Sources) setShape(kind schema.GroupVersionKind, shape interpreter.Definition) {
	if s.shapes == nil {
		s.shapes = map[schema.GroupVersionKind]interpreter.Definition{}
	}
	s.shapes[kind] = shape
}

func (s *Sources) addCustomization(customization *Customization) {
	for _, script := range interpreter.Scripts(customization) {
		s.addScript(Target(customization), datedScript{script, customization.CreationTimestamp.Time})
	}
}

func (s *Sources) addScript(kind schema.GroupVersionKind, script datedScript) {
	if s.scripts == nil {
		s.scripts = map[schema.GroupVersionKind][]datedScript{}
	}
	s.scripts[kind] = append(s.scripts[kind], script)
}

// Target is the kind that a customization is for.
func Target(customization *Customization) schema.GroupVersionKind {
	return schema.FromAPIVersionAndKind(customization.Spec.Target.APIVersion, customization.Spec.Target.Kind)
}

// Scripts lists the scripts of all customizations, used or not, sorted by name.
func (s Sources) Scripts() (all []interpreter.Script) {
	for _, scripts := range s.scripts {
		for _, script := range scripts {
			all = append(all, script.Script)
		}
	}
	slices.SortFunc(all, byName)
	return all
}

func byName(a, b interpreter.Script) int {
	return cmp.Or(cmp.Compare(a.Origin, b.Origin), cmp.Compare(a.Operation, b.Operation))
}

// Definitions returns the definition of every kind that has a CRD, a customization or a bundled rule.
func (s Sources) Definitions() map[schema.GroupVersionKind]interpreter.Definition {
	all := map[schema.GroupVersionKind]interpreter.Definition{}
	maps.Copy(all, s.shapes)
	for _, kind := range s.customized() {
		definition := all[kind]
		for _, script := range s.effectiveScripts(kind) {
			definition.Scripts = append(definition.Scripts, script.Script)
		}
		all[kind] = definition
	}
	for kind, scripts := range bundled() {
		definition := all[kind]
		own := definition.Scripts
		for _, script := range scripts {
			// A bundled GetComponents would hide a customization's GetReplicas, so it is left out too.
			if !slices.ContainsFunc(own, func(o interpreter.Script) bool {
				return o.Operation == script.Operation || o.Operation == interpreter.GetReplicas && script.Operation == interpreter.GetComponents
			}) {
				definition.Scripts = append(definition.Scripts, script)
			}
		}
		all[kind] = definition
	}
	return all
}

var bundled = sync.OnceValue(func() map[schema.GroupVersionKind][]interpreter.Script {
	all := map[schema.GroupVersionKind][]interpreter.Script{}
	paths, err := fs.Glob(bundledFiles, "bundled/*.yaml")
	utilruntime.Must(err)
	for _, path := range paths {
		var customization Customization
		text, err := bundledFiles.ReadFile(path)
		utilruntime.Must(errors.Join(err, yaml.UnmarshalStrict(text, &customization)))
		for _, script := range interpreter.Scripts(&customization) {
			script.Bundled = true
			all[Target(&customization)] = append(all[Target(&customization)], script)
		}
	}
	return all
})
