package registry

import (
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/version"
)

func (s *Sources) notePreferred(crd *apiextensionsv1.CustomResourceDefinition) {
	if s.preferred == nil {
		s.preferred = map[schema.GroupKind]string{}
	}
	kind := schema.GroupKind{Group: crd.Spec.Group, Kind: crd.Spec.Names.Kind}
	delete(s.preferred, kind)
	if conversion := crd.Spec.Conversion; conversion != nil && conversion.Strategy == apiextensionsv1.WebhookConverter {
		return
	}
	for _, served := range crd.Spec.Versions {
		if served.Served && newer(served.Name, s.preferred[kind]) {
			s.preferred[kind] = served.Name
		}
	}
}

// newer orders versions as an API server's discovery does. Any version is newer than the empty one.
func newer(candidate, than string) bool {
	return than == "" || version.CompareKubeAwareVersionStrings(candidate, than) > 0
}

// EffectiveTarget returns the target whose customizations apply to a kind. If the preferred version has none,
// it uses those of the newest version that has some, provided that the two versions have the same fields.
func (s Sources) EffectiveTarget(kind schema.GroupVersionKind) schema.GroupVersionKind {
	if len(s.scripts[kind]) > 0 || s.preferred[kind.GroupKind()] != kind.Version {
		return kind
	}
	var newest string
	for target, scripts := range s.scripts {
		if target.GroupKind() == kind.GroupKind() && len(scripts) > 0 && newer(target.Version, newest) {
			newest = target.Version
		}
	}
	if newest == "" {
		return kind
	}
	return kind.GroupKind().WithVersion(newest)
}

// customized lists the kinds to which some customization may apply.
func (s Sources) customized() []schema.GroupVersionKind {
	kinds := sets.KeySet(s.scripts)
	for target := range s.scripts {
		if preferred, ok := s.preferred[target.GroupKind()]; ok {
			kinds.Insert(target.GroupKind().WithVersion(preferred))
		}
	}
	return kinds.UnsortedList()
}
