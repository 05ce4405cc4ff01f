package render_test

import (
	policyv1alpha1 "github.com/karmada-io/api/policy/v1alpha1"
	workv1alpha2 "github.com/karmada-io/api/work/v1alpha2"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/navarch-io/navarch/pkg/internal/interpreter"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/render"
)

var _ = DescribeTable("Preserved state", func(mode policyv1alpha1.PurgeMode, before string, members []string, given bool) {
	spec := &workv1alpha2.ResourceBindingSpec{GracefulEvictionTasks: []workv1alpha2.GracefulEvictionTask{{
		PurgeMode: mode, ClustersBeforeFailover: []string{before},
		PreservedLabelState: map[string]string{"checkpoint": "7", workv1alpha2.WorkPermanentIDLabel: "forged"},
	}}}
	for _, member := range members {
		spec.Clusters = append(spec.Clusters, workv1alpha2.TargetCluster{Name: member})
	}
	template := &unstructured.Unstructured{Object: map[string]any{"apiVersion": "example.com/v1", "kind": "Stream", "metadata": map[string]any{"name": "s"}}}
	made, err := render.Manifest(template, interpreter.BuiltIn(template.GroupVersionKind().GroupKind()), &workv1alpha2.ResourceBinding{Spec: *spec}, spec.Clusters[0], nil, nil)
	Expect(err).NotTo(HaveOccurred())
	if given {
		Expect(made.Manifest.GetLabels()).To(Equal(map[string]string{"checkpoint": "7"}))
	} else {
		Expect(made.Manifest.GetLabels()).To(BeEmpty())
	}
},
	Entry("goes to a sole successor, without Navarch's marks", policyv1alpha1.PurgeModeDirectly, "a", []string{"b"}, true),
	Entry("is withheld while the old copy runs", policyv1alpha1.PurgeModeGracefully, "a", []string{"b"}, false),
	Entry("is withheld from one of two", policyv1alpha1.PurgeModeDirectly, "a", []string{"b", "c"}, false),
	Entry("is withheld from a member that had a copy", policyv1alpha1.PurgeModeDirectly, "b", []string{"b"}, false),
)
