package drain

import (
	"testing"

	. "github.com/onsi/gomega"
)

func FuzzTaint(f *testing.F) {
	for _, arg := range []string{"gpu=only:NoSchedule", "example.com/down:NoExecute-", "gpu-", "a=b=c:", "navarch.io/drain:NoExecute"} {
		f.Add(arg)
	}
	f.Fuzz(func(t *testing.T, arg string) {
		parsed, err := parseEdits([]string{arg})
		if err != nil || len(parsed.add) == 0 {
			return
		}
		// What can be added can be removed again, by the text that kubectl prints for it.
		g := NewWithT(t)
		removal, err := parseEdits([]string{parsed.add[0].ToString() + "-"})
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(removal.remove).To(Equal(parsed.add))
	})
}
