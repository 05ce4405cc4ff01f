package dynamiccache_test

import (
	"context"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/navarch-io/navarch/pkg/internal/kube/dynamiccache"
)

var _ = Describe("A paged list", func() {
	nameOnly := func(item any) (any, error) {
		return &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: item.(*corev1.Pod).Name}}, nil
	}
	pages := func(secondErr error) func(context.Context, metav1.ListOptions) (*corev1.PodList, error) {
		return func(_ context.Context, options metav1.ListOptions) (*corev1.PodList, error) {
			Expect(options).To(And(HaveField("ResourceVersion", ""), HaveField("Limit", BeNumerically(">", 0))))
			page := &corev1.PodList{ListMeta: metav1.ListMeta{ResourceVersion: "7"}, Items: []corev1.Pod{{ObjectMeta: metav1.ObjectMeta{Name: "a" + options.Continue, UID: "1"}}}}
			if options.Continue != "" {
				return page, secondErr
			}
			page.Continue = "b"
			return page, nil
		}
	}

	It("has every page's items, slimmed", func(ctx SpecContext) {
		Expect(dynamiccache.Paged(pages(nil), nameOnly)(ctx, metav1.ListOptions{ResourceVersion: "0"})).To(And(
			HaveField("ResourceVersion", "7"), HaveField("Continue", ""),
			HaveField("Items", HaveExactElements(HaveField("Name", "a"), HaveField("ObjectMeta", metav1.ObjectMeta{Name: "ab"})))))
	})

	It("is never a part passed off as the whole", func(ctx SpecContext) {
		Expect(dynamiccache.Paged(pages(apierrors.NewResourceExpired("old")), nameOnly)(ctx, metav1.ListOptions{})).Error().To(Satisfy(apierrors.IsResourceExpired))
	})
})
