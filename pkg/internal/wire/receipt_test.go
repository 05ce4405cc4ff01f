package wire_test

import (
	"encoding/json"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer/protobuf"

	"github.com/navarch-io/navarch/pkg/internal/wire"
)

var _ = DescribeTable("A receipt", func(encode func(runtime.Object) ([]byte, error)) {
	set := metav1.ObjectMeta{Name: "a", UID: "u", ResourceVersion: "12", Generation: 300, CreationTimestamp: metav1.NewTime(time.Unix(1e9, 0))}
	whole := &metav1.PartialObjectMetadata{TypeMeta: metav1.TypeMeta{APIVersion: "meta.k8s.io/v1", Kind: "PartialObjectMetadata"}, ObjectMeta: set}
	whole.Namespace, whole.Labels, whole.ManagedFields = "shop", map[string]string{"name": "b"}, []metav1.ManagedFieldsEntry{{Manager: "m"}}
	answer, err := encode(whole)
	Expect(err).NotTo(HaveOccurred())
	receipt, err := wire.ReadReceipt(answer)
	Expect(err).NotTo(HaveOccurred())
	var stamped metav1.ObjectMeta
	receipt.Stamp(&stamped)
	Expect(stamped).To(Equal(set))

	By("is not made of a part of the answer")
	for size := range len(answer) / 2 {
		_, err := wire.ReadReceipt(answer[:size])
		Expect(err).To(HaveOccurred())
	}

	By("is empty for an object that has been removed")
	answer, err = encode(&metav1.Status{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Status"}, Status: metav1.StatusSuccess, Details: &metav1.StatusDetails{Name: "a"}})
	Expect(err).NotTo(HaveOccurred())
	Expect(wire.ReadReceipt(answer)).To(BeZero())
},
	Entry("in protobuf", func(object runtime.Object) ([]byte, error) {
		return runtime.Encode(protobuf.NewSerializer(nil, nil), object)
	}),
	Entry("in JSON", func(object runtime.Object) ([]byte, error) { return json.Marshal(object) }),
)

var _ = It("takes no failure for a receipt, whatever code it came with", func() {
	Expect(wire.ReadReceipt([]byte(expired))).Error().To(Satisfy(apierrors.IsResourceExpired))
})
