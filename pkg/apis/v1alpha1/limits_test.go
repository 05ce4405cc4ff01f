package v1alpha1_test

import (
	"testing"

	. "github.com/onsi/gomega"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"sigs.k8s.io/yaml"

	"github.com/navarch-io/navarch/crds"
	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
)

// A validation marker cannot name a constant, so this test keeps the two equal.
func TestLimitsMatchTheCRD(t *testing.T) {
	g := NewWithT(t)
	content, err := crds.Files.ReadFile("navarch.io_members.yaml")
	g.Expect(err).NotTo(HaveOccurred())
	var crd apiextensionsv1.CustomResourceDefinition
	g.Expect(yaml.Unmarshal(content, &crd)).To(Succeed())
	status := crd.Spec.Versions[0].Schema.OpenAPIV3Schema.Properties["status"].Properties

	g.Expect(status["keptClaims"].MaxItems).To(HaveValue(BeEquivalentTo(v1alpha1.MaxKeptClaims)))
	g.Expect(status["keptClaims"].Items.Schema.Properties["workload"].MaxLength).To(HaveValue(BeEquivalentTo(v1alpha1.MaxKeptWorkloadLength)))
	g.Expect(status["pause"].Properties["survey"].Properties["changes"].MaxItems).To(HaveValue(BeEquivalentTo(v1alpha1.MaxHeldChanges)))
}
