package names_test

import (
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/navarch-io/navarch/pkg/internal/hub/names"
)

func FuzzNames(f *testing.F) {
	f.Add("shop", "Deployment", "web")
	f.Add("", "ClusterRole", "System:É_ -")
	f.Fuzz(func(t *testing.T, namespace, kind, name string) {
		ref := names.Ref{Namespace: namespace, Kind: kind, Name: name}
		for _, candidate := range append(names.Binding(ref), names.Work(ref)...) {
			NewWithT(t).Expect(validation.IsDNS1123Subdomain(candidate)).To(BeEmpty(), "%q", candidate)
		}
	})
}
