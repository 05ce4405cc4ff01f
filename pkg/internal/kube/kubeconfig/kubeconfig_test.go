package kubeconfig

import (
	"os"
	"path/filepath"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

var _ = Describe("Loading", func() {
	const whole = `{apiVersion: v1, kind: Config, current-context: x, users: [{name: u, user: {token: t}}],
  clusters: [{name: c, cluster: {server: "https://c.example"}}, {name: d, cluster: {server: "https://d.example"}}],
  contexts: [{name: x, context: {cluster: c, user: u}}, {name: other, context: {cluster: d, user: u}}]}`
	file := func(content string) string {
		path := filepath.Join(GinkgoT().TempDir(), "config")
		Expect(os.WriteFile(path, []byte(content), 0o600)).To(Succeed())
		return path
	}
	BeforeEach(func() { GinkgoT().Setenv("KUBECONFIG", file(strings.Replace(whole, "c.example", "usual.example", 1))) })

	It("takes the file and the context that are named, else the usual ones", func() {
		Expect(Load(file(whole), "")).To(And(HaveField("Host", "https://c.example"), HaveField("BearerToken", "t")))
		Expect(Load(file(whole), "other")).To(HaveField("Host", "https://d.example"))
		Expect(Load("", "")).To(HaveField("Host", "https://usual.example"))
	})

	DescribeTable("says that a file", func(content, cause string) {
		Expect(Load(file(content), "")).Error().To(MatchError(ContainSubstring(cause)))
	},
		Entry("is empty", "", "names no server"),
		Entry("lacks its current context", strings.Replace(whole, "current-context: x", "current-context: z", 1), `it has no context "z"`),
		Entry("lacks its context's cluster", strings.Replace(whole, "cluster: c,", "cluster: C,", 1), `it has no cluster "C"`),
		Entry("lacks its context's user", strings.Replace(whole, "user: u}", "user: U}", 1), `it has no user "U"`),
	)
})
