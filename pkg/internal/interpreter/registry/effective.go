package registry

import (
	"errors"
	"fmt"
	"slices"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/version"

	"github.com/navarch-io/navarch/pkg/internal/interpreter"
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

// effectiveScripts returns the scripts that a kind uses. If two customizations define one operation, the first by name wins.
func (s Sources) effectiveScripts(kind schema.GroupVersionKind) (chosen []datedScript) {
	for _, script := range slices.SortedFunc(slices.Values(s.scripts[s.EffectiveTarget(kind)]), func(a, b datedScript) int { return byName(a.Script, b.Script) }) {
		if script.Operation == interpreter.GetDependencies || !slices.ContainsFunc(chosen, func(d datedScript) bool { return d.Operation == script.Operation }) {
			chosen = append(chosen, script)
		}
	}
	return chosen
}

// Unused explains why each unused script of a customization is not used. An empty name covers all customizations.
func (s Sources) Unused(name string) (problems []error) {
	lost := map[interpreter.Script]string{}
	for kind, scripts := range s.scripts {
		chosen := s.effectiveScripts(kind)
		for _, script := range scripts {
			for _, winner := range chosen {
				switch {
				case winner.Operation == script.Operation && winner.Origin != script.Origin && script.Operation != interpreter.GetDependencies:
					lost[script.Script] = fmt.Sprintf("%s has one for the same kind, and comes first by name: remove one of them", winner.Origin)
				case winner.Operation == interpreter.GetComponents && script.Operation == interpreter.ReviseReplica:
					lost[script.Script] = fmt.Sprintf("%s gives the kind components, which are never divided: remove one of them", winner.Origin)
				}
			}
		}
	}
	unusable := map[[2]string]string{}
	for _, rule := range s.ForMembers() {
		for _, script := range rule.Scripts {
			unusable[[2]string{script.Customization, script.Function}] = script.Unusable
		}
	}
	for _, script := range s.Scripts() {
		if why := lost[script] + unusable[[2]string{script.Origin, string(script.Operation)}]; why != "" && (name == "" || name == script.Origin) {
			problems = append(problems, errors.New(script.String()+" is not used: "+why))
		}
	}
	return problems
}
