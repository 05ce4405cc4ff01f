package access

import (
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestAccess(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Access")
}

var _ = DescribeTable("Karmada's token", func(lastUsed, hubToken string, inUse bool) {
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{lastUsedLabel: lastUsed}}, Data: map[string][]byte{"token": []byte("karmada")}}
	Expect(usedByAnother(secret, hubToken, time.Date(2026, 3, 1, 0, 5, 0, 0, time.UTC))).To(Equal(inUse))
},
	Entry("is in use if it was used today", "2026-03-01", "own", true),
	Entry("is in use if it was used yesterday", "2026-02-28", "", true),
	Entry("is not in use after a whole day without", "2026-02-27", "own", false),
	Entry("is not in use if it never was", "", "own", false),
	Entry("is not Karmada's to use once the hub has taken it over", "2026-03-01", "karmada", false),
)
