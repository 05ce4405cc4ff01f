package manifest_test

import (
	"bytes"
	"encoding/json"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/navarch-io/navarch/pkg/internal/kube/manifest"
)

func FuzzRead(f *testing.F) {
	f.Add([]byte("\ufeffapiVersion: v1\r\nkind: Secret\r\n---\r\n---\r\n{apiVersion: v1, kind: List, items: [{apiVersion: v1, kind: Pod}]}"))
	f.Add([]byte(`{"apiVersion": "v1", "kind": "RoleList", "items": [{"rules": [1.5]}]} null`))
	f.Add([]byte("\xff\xfea\x00:\x00"))
	f.Fuzz(func(t *testing.T, file []byte) {
		objects, err := manifest.Read(bytes.NewReader(file))
		if err != nil {
			return
		}
		g := NewWithT(t)
		for _, object := range objects {
			g.Expect([]string{object.GetAPIVersion(), object.GetKind()}).NotTo(ContainElement(""))
			// A copy panics on whatever is not one of JSON's types.
			written, err := json.Marshal(object.DeepCopy().Object)
			g.Expect(err).NotTo(HaveOccurred())
			g.Expect(manifest.Read(bytes.NewReader(written))).To(HaveLen(1))
		}
	})
}
