package token

import (
	"encoding/base64"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/navarch-io/navarch/pkg/internal/cluster/access"
)

var _ = Describe("A token", func() {
	const day = 24 * time.Hour
	jwt := func(payload string) string {
		return "h." + base64.RawURLEncoding.EncodeToString([]byte(payload)) + ".s"
	}

	It("says whose it is and how long it lasts", func() {
		read, ok := access.ParseToken(jwt(`{"iat": 100, "exp": 200, "sub": "system:serviceaccount:ns:a"}`))
		Expect(ok).To(BeTrue())
		Expect(read).To(Equal(access.TokenClaims{Issued: 100, Expires: 200, Subject: "system:serviceaccount:ns:a"}))
	})

	DescribeTable("is never renewed if it is", func(token string) {
		_, ok := access.ParseToken(token)
		Expect(ok).To(BeFalse())
	},
		Entry("empty", ""),
		Entry("opaque", "abcdef.0123456789abcdef"),
		Entry("not base64", "a.!.c"),
		Entry("not JSON", jwt("[")),
		Entry("a token Secret's, which has no end", jwt(`{"sub": "system:serviceaccount:ns:a"}`)),
		Entry("over before it began", jwt(`{"iat": 200, "exp": 100}`)),
	)

	DescribeTable("is due", func(age, lifetime, want time.Duration) {
		now := time.Unix(1e9, 0)
		issued := now.Add(-age)
		Expect(Options{RenewAfter: day}.due(access.TokenClaims{Issued: issued.Unix(), Expires: issued.Add(lifetime).Unix()}, now).Sub(now)).To(Equal(want))
	},
		Entry("a day after it was issued", time.Hour, 90*day, 23*time.Hour),
		Entry("at a third of a short life", time.Duration(0), time.Hour, 20*time.Minute),
		Entry("in a minute if it looks overdue, as each new one does where the member's clock is behind", 3*day, 90*day, time.Minute),
		Entry("at once if it will not last that minute", time.Hour-30*time.Second, time.Hour, time.Duration(0)),
		Entry("in a minute if it looks expired and yet works", 2*time.Hour, time.Hour, time.Minute),
	)
})
