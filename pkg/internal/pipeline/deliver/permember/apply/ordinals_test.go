package apply_test

import (
	"context"
	"fmt"
	"strconv"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/utils/ptr"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/test/harness"
)

var _ = Describe("The ordinals of a StatefulSet", func() {
	BeforeEach(start)
	plain := func(start int) string {
		return fmt.Sprintf(`{"apiVersion":"apps/v1","kind":"StatefulSet","metadata":{"namespace":%q,"name":"db"},"spec":{"ordinals":{"start":%d},
			"selector":{"matchLabels":{"app":"db"}},"template":{"metadata":{"labels":{"app":"db"}},"spec":{"containers":[{"name":"main","image":"app:1"}]}},
			"volumeClaimTemplates":[{"metadata":{"name":"data"},"spec":{"accessModes":["ReadWriteOnce"],"resources":{"requests":{"storage":"1Gi"}}}}]}}`,
			ns, start)
	}
	numbered := func(written, offset int) string {
		return annotated(plain(written+offset), v1alpha1.OrdinalOffsetAnnotation, strconv.Itoa(offset))
	}
	firstOrdinal := func(ctx context.Context, work *Work) int {
		GinkgoHelper()
		awaitApplied(ctx, work)
		return int(ptr.Deref(harness.Get[appsv1.StatefulSet](ctx, Default, member, ns, "db").Spec.Ordinals, appsv1.StatefulSetOrdinals{}).Start)
	}

	It("stay when the hub gives another offset, and follow the author's edit", func(ctx SpecContext) {
		work := makeWork(ctx, "db", numbered(0, 10000))
		Expect(firstOrdinal(ctx, work)).To(Equal(10000))
		rewrite(ctx, work, numbered(0, 20000))
		Expect(firstOrdinal(ctx, work)).To(Equal(10000))
		rewrite(ctx, work, numbered(5, 20000))
		Expect(firstOrdinal(ctx, work)).To(Equal(10005))
	})

	It("are those of the claims that an earlier copy has left", func(ctx SpecContext) {
		awaitApplied(ctx, makeWork(ctx, "first", configMap("first", "1")))
		member.Make(ctx, &corev1.PersistentVolumeClaim{ObjectMeta: harness.Named(ns, "data-db-1"), Spec: corev1.PersistentVolumeClaimSpec{
			AccessModes: []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce},
			Resources:   corev1.VolumeResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceStorage: resource.MustParse("1Gi")}},
		}})
		Expect(firstOrdinal(ctx, makeWork(ctx, "db", numbered(0, 10000)))).To(BeZero())
	})

	DescribeTable("are those of the Pods that an earlier copy has left", func(ctx SpecContext, divided bool) {
		awaitApplied(ctx, makeWork(ctx, "first", configMap("first", "1")))
		pod := &corev1.Pod{ObjectMeta: harness.Named(ns, "db-20001"), Spec: harness.PodTemplate("db").Spec}
		pod.Labels = harness.PodTemplate("db").Labels
		member.Make(ctx, pod)
		manifest := plain(0)
		if divided {
			manifest = numbered(0, 10000)
		}
		Expect(firstOrdinal(ctx, makeWork(ctx, "db", manifest))).To(Equal(20000))
	},
		Entry("for a part of a set", true),
		Entry("for a whole set", false),
	)
})
