package httpprovider

import (
	"encoding/json"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/navarch-io/navarch/pkg/internal/node/provider"
)

func FuzzAnswer(f *testing.F) {
	for _, body := range []string{`{"state": "Gone"}`, `{"State": "Gone"}`, `{"state": "Exists", "state": "Gone"}`, `{"state": "Gone"} {}`, "null"} {
		f.Add([]byte(body))
	}
	f.Fuzz(func(t *testing.T, body []byte) {
		if verdict := verdictOf(body); verdict.State != provider.Unknown {
			g := NewWithT(t)
			var fields map[string]json.RawMessage
			var state string
			g.Expect(json.Unmarshal(body, &fields)).To(Succeed())
			g.Expect(json.Unmarshal(fields["state"], &state)).To(Succeed())
			g.Expect(verdict.State.String()).To(Equal(state))
		}
	})
}
