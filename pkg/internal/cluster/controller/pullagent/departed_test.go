package pullagent

import (
	workv1alpha1 "github.com/karmada-io/api/work/v1alpha1"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/cache"

	"github.com/navarch-io/navarch/pkg/internal/hub/names"
)

var _ = It("A Work that has gone, and its template, are remembered for its own member alone", func() {
	work := &workv1alpha1.Work{ObjectMeta: metav1.ObjectMeta{Namespace: names.ExecutionNamespace("member1"), Name: "w", UID: "work"}}
	work.Spec.Workload.Manifests = []workv1alpha1.Manifest{{RawExtension: runtime.RawExtension{Raw: []byte(
		`{"apiVersion":"v1","kind":"ConfigMap","metadata":{"namespace":"shop","name":"c","annotations":{"resourcetemplate.karmada.io/uid":"template"}}}`)}}}
	d := departed{cache.NewExpiring()}
	d.note(work)
	for uid, ref := range map[string]names.Ref{
		"work":     {Group: workv1alpha1.GroupName, Kind: "Work", Namespace: work.Namespace, Name: "w"},
		"template": {Kind: "ConfigMap", Namespace: "shop", Name: "c"},
	} {
		Expect(d.find("member1", ref)).To(HaveField("UID", BeEquivalentTo(uid)))
		Expect(d.find("member10", ref)).To(BeNil())
		ref.Name = "other"
		Expect(d.find("member1", ref)).To(BeNil())
	}
})
