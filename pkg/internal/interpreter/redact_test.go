package interpreter_test

import (
	"encoding/base64"
	"encoding/json"
	"fmt"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"pgregory.net/rapid"

	"github.com/navarch-io/navarch/pkg/internal/interpreter"
)

var _ = Describe("Redact", func() {
	DescribeTable("takes a Secret's values out",
		func(secret, message, want string) {
			Expect(interpreter.Redact(message, manifestOf(interpreter.Secret, secret))).To(Equal(want))
		},
		Entry("a value inside another", `stringData: {a: hush, b: hushed, c: ""}`, "got hushed", "got [redacted]"),
		Entry("one line of several", `stringData: {a: "user = ann\npassword = hush\n"}`, "bad line: password = hush", "bad line: [redacted]"),
		Entry("a number", `stringData: {pin: 4711}`, "got 4711", "got [redacted]"),
		Entry("data of the wrong shape", `data: [{password: hush}]`, "expected map, got [map[password:hush]]", "expected map, got [map[password:[redacted]]]"),
	)

	It("leaves a message about another kind alone", func() {
		Expect(interpreter.Redact("got x", manifestOf(interpreter.Service, `data: {a: x}`))).To(Equal("got x"))
	})

	It("finds a value however a server quotes it", func() {
		rapid.Check(GinkgoT(), func(t *rapid.T) {
			g := NewWithT(t)
			value := "Q" + rapid.StringMatching(`[A-Z<&"\\\n\x01é ]{0,12}`).Draw(t, "value") + "Q"
			encoded := base64.StdEncoding.EncodeToString([]byte(value))
			asJSON, err := json.Marshal(value)
			g.Expect(err).NotTo(HaveOccurred())
			secret := manifestOf(interpreter.Secret, "")
			secret.Object["data"] = map[string]any{"key": encoded}
			g.Expect(interpreter.Redact(fmt.Sprintf("%s;%q;%s;%s", value, value, asJSON, encoded), secret)).To(Equal(`[redacted];"[redacted]";"[redacted]";[redacted]`))
		})
	})
})
