package huawei

import (
	"encoding/hex"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
)

// What is recognised goes into the path of a signed request, and an ID that no server has counts as gone.
func FuzzProviderID(f *testing.F) {
	const id = "0a1b2c3d-0000-4000-8000-00000000ABCD"
	for _, text := range []string{id, "huaweicloud://" + id, "huaweicloud:///" + id, id + "\n", "aws:///zone/i-0a1b"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		bare := strings.TrimPrefix(text, "huaweicloud://")
		digits, err := hex.DecodeString(strings.ReplaceAll(bare, "-", ""))
		isUUID := err == nil && len(digits) == 16 && len(bare) == 36 && string([]byte{bare[8], bare[13], bare[18], bare[23]}) == "----"
		g := NewWithT(t)
		g.Expect(new(project).Recognises(text)).To(Equal(isUUID))
		if isUUID {
			g.Expect(idForm.FindStringSubmatch(text)[1]).To(Equal(bare))
		}
	})
}
