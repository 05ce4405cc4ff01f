package registry

import (
	"errors"
	"fmt"

	"github.com/navarch-io/navarch/pkg/internal/interpreter"
)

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
