package token

import (
	"encoding/base64"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/navarch-io/navarch/pkg/internal/cluster/access"
)

func FuzzClaims(f *testing.F) {
	for _, payload := range []string{`{"sub": "a", "iat": 1, "exp": 2}`, `{"iat": -9223372036854775808, "exp": 1}`, `{"iat": 1e99}`, "a.b.c"} {
		f.Add(payload)
	}
	f.Fuzz(func(t *testing.T, payload string) {
		for _, token := range []string{payload, "a." + base64.RawURLEncoding.EncodeToString([]byte(payload)) + ".c"} {
			if c, ok := access.ParseToken(token); ok {
				NewWithT(t).Expect(c.Expires - c.Issued).To(BeNumerically(">", 0))
			}
		}
	})
}
