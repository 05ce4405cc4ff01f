package interpreter_test

import (
	"encoding/json"
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	"github.com/navarch-io/navarch/pkg/internal/interpreter"
)

// A custom kind's Pod template has been through no API server's checks. A quantity that takes hours to read fails as a hang.
func FuzzPodTemplate(f *testing.F) {
	f.Add(`{"containers": [{"resources": {"requests": {"cpu": "100m"}, "limits": {"cpu": 2, "memory": "1Gi", "volcano.sh/vgpu-number": "1"}}}]}`)
	f.Add(`{"containers": [{"resources": {"limits": {"cpu": "1e999999999"}}}], "overhead": {"cpu": 1e300}}`)
	f.Add(`{"containers": [{}], "resources": {"limits": {"memory": "1e-99"}}, "volumes": [{"emptyDir": {"sizeLimit": "9E"}}], "nodeSelector": {"a": "b"}}`)
	f.Fuzz(func(t *testing.T, text string) {
		var spec map[string]any
		if utiljson.Unmarshal([]byte(text), &spec) != nil {
			return
		}
		g := NewWithT(t)
		details := interpreter.PodDetails(&unstructured.Unstructured{Object: map[string]any{"apiVersion": "v1", "kind": "Pod", "spec": spec}})
		if _, err := interpreter.PodRequirements(spec); err != nil {
			g.Expect(details).To(BeEmpty())
		} else if details != "" {
			var read interpreter.Details
			g.Expect(json.Unmarshal([]byte(details), &read)).To(Succeed())
			g.Expect(read.GPU == nil || read.GPU.Valid()).To(BeTrue())
		}
	})
}
