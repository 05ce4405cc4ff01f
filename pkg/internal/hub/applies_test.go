package hub_test

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/navarch-io/navarch/pkg/internal/hub"
	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/kube/dynamiccache"
)

var _ = Describe("Applies", func() {
	start := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	ref := names.Ref{Kind: "ConfigMap", Namespace: "shop", Name: "web"}
	written := func(at time.Time, lastApplied string) *dynamiccache.Object {
		return &dynamiccache.Object{
			Ref: ref, FilesAppliedAt: max(0, at.Unix()), ObjectMeta: metav1.ObjectMeta{Annotations: map[string]string{corev1.LastAppliedConfigAnnotation: lastApplied}},
		}
	}
	never, earlier := time.Time{}, start.Add(-time.Hour)

	DescribeTable("delays only what a tool has just applied", func(change dynamiccache.Change, wait time.Duration) {
		var applies hub.Applies
		applies.ObserveTemplate(start, change)
		Expect(applies.Wait(start, ref)).To(Equal(wait))
		Expect(applies.Wait(start, names.Ref{Kind: "ConfigMap", Namespace: "shop", Name: "other"})).To(BeZero())
	},
		Entry("an applied object", dynamiccache.Change{New: written(start, "")}, time.Second),
		Entry("an applied edit", dynamiccache.Change{Old: written(earlier, ""), New: written(start, "")}, time.Second),
		Entry("a client-side apply under another name", dynamiccache.Change{Old: written(never, "a"), New: written(never, "b")}, time.Second),
		Entry("an applied object in the first list of its kind", dynamiccache.Change{New: written(start, ""), Initial: true}, time.Second),
		Entry("not an old one there", dynamiccache.Change{New: written(earlier, "a"), Initial: true}, time.Duration(0)),
		Entry("not a program's object", dynamiccache.Change{New: written(never, "")}, time.Duration(0)),
		Entry("not a program's edit of an applied object", dynamiccache.Change{Old: written(earlier, "a"), New: written(earlier, "a")}, time.Duration(0)),
	)

	DescribeTable("ends the wait", func(busyNamespace string, after time.Duration) {
		var applies hub.Applies
		applies.ObserveTemplate(start, dynamiccache.Change{New: written(start, "")})
		now := start
		for ; applies.Wait(now, ref) > 0 && now.Sub(start) < time.Minute; now = now.Add(100 * time.Millisecond) {
			applies.Prolong(now, busyNamespace)
		}
		Expect(now.Sub(start)).To(Equal(after))
	},
		Entry("after a second, whatever other namespaces do", "other", time.Second),
		Entry("after ten seconds if the writes in its namespace go on", "shop", 10*time.Second),
		Entry("after ten seconds if cluster-scoped writes go on", "", 10*time.Second),
	)

	It("lets a workload wait longer than its configuration", func() {
		var applies hub.Applies
		workload := written(start, "")
		workload.Ref = names.Ref{Group: "apps", Kind: "Deployment", Namespace: "shop", Name: "web"}
		applies.ObserveTemplate(start, dynamiccache.Change{New: workload})
		applies.ObserveTemplate(start, dynamiccache.Change{New: written(start, "")})
		Expect(applies.Wait(start, workload.Ref)).To(BeNumerically(">", applies.Wait(start, ref)))
	})
})
