package aggregate_test

import (
	"encoding/json"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/interpreter"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/report/aggregate"
)

var _ = DescribeTable("An agent's report",
	func(kind schema.GroupKind, status string, fault OmegaMatcher) {
		Expect(aggregate.FaultIn(kind, []byte(status))).To(fault)
	},
	Entry("stands if it is sound", interpreter.Deployment, `{"replicas":2,"generation":9000000000,"conditions":[]}`, BeEmpty()),
	Entry("may have lists and maps that are named like counts", interpreter.CronJob, `{"active":[{}],"uncountedTerminatedPods":{},"ready":null}`, BeEmpty()),
	Entry("may have any counts in a custom kind", schema.GroupKind{Group: "example.com", Kind: "Gadget"}, `{"ready":"yes","replicas":-1}`, BeEmpty()),
	Entry("is cut off above 64 KiB", schema.GroupKind{Kind: "Any"}, `{"a":"`+strings.Repeat("x", 64<<10)+`"}`, ContainSubstring("too large")),
	Entry("is cut off if a count would overflow the sum", interpreter.Deployment, `{"replicas":2147483647}`, ContainSubstring("not a count")),
	Entry("is cut off if a count would take from the others'", interpreter.Job, `{"failed":-1}`, ContainSubstring("not a count")),
	Entry("is cut off if a quantity would never parse", interpreter.PersistentVolumeClaim, `{"capacity":{"storage":"1e-999999999"}}`, ContainSubstring("quantity")),
)

var _ = It("An agent's report stands for an autoscaled copy whose count a move has set", func() {
	live := &unstructured.Unstructured{Object: map[string]any{"apiVersion": "apps/v1", "kind": "Deployment", "status": map[string]any{"replicas": int64(1)}}}
	live.SetLabels(map[string]string{names.RetainReplicasLabel: "true"})
	live.SetAnnotations(map[string]string{v1alpha1.SetReplicasAnnotation: "24@5"})
	status, err := json.Marshal(interpreter.Reflect(live))
	Expect(err).NotTo(HaveOccurred())
	Expect(string(status)).To(ContainSubstring("24@5"))
	Expect(aggregate.FaultIn(interpreter.Deployment, status)).To(BeEmpty())
})
