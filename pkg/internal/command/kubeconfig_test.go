package command_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/navarch-io/navarch/pkg/internal/command"
)

var _ = Describe("A kubeconfig", func() {
	const whole = `{clusters: [{name: c, cluster: {server: "SERVER"}}], users: [{name: u, user: {token: t}}],
contexts: [{name: x, context: {cluster: c, user: u}}], current-context: x}`
	var requests atomic.Int32
	write := func(text string) (command.Flags, *command.MemberFlags) {
		requests.Store(0)
		site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			requests.Add(1)
			w.Header().Set("Content-Type", "application/json")
			fmt.Fprint(w, `{"gitVersion": "v1.34.0"}`)
		}))
		DeferCleanup(site.Close)
		// Whatever the loader falls back to must be this spec's own server.
		DeferCleanup(func(server string) { clientcmd.ClusterDefaults.Server = server }, clientcmd.ClusterDefaults.Server)
		clientcmd.ClusterDefaults.Server = site.URL + "/fallback"
		GinkgoT().Setenv("KUBERNETES_SERVICE_HOST", "")

		path := filepath.Join(GinkgoT().TempDir(), "kubeconfig")
		Expect(os.WriteFile(path, []byte("# A kubeconfig\n"+strings.Replace(text, "SERVER", site.URL, 1)), 0o600)).To(Succeed())
		flags := command.Flags{ConfigFlags: genericclioptions.NewConfigFlags(false)}
		flags.KubeConfig = &path
		return flags, &command.MemberFlags{Kubeconfig: path}
	}

	It("leads to the hub, and to a member that has no context of its name", func(ctx SpecContext) {
		hub, member := write(whole)
		Expect(hub.Hub(ctx)).NotTo(BeNil())
		Expect(member.Connect(ctx, hub, "east")).NotTo(BeNil())
	})

	DescribeTable("is refused, with nothing dialled, if it", func(ctx SpecContext, text, cause string) {
		hub, member := write(text)
		Expect(hub.Hub(ctx)).Error().To(MatchError(And(ContainSubstring(cause), HaveSuffix("check --kubeconfig and --context"))))
		Expect(member.Connect(ctx, hub, "east")).Error().To(MatchError(And(ContainSubstring(cause), HaveSuffix("check --cluster-kubeconfig and --cluster-context"))))
		Expect(requests.Load()).To(BeZero())
	},
		Entry("is empty", "", "no current context"),
		Entry("has no current context", strings.Replace(whole, ", current-context: x", "", 1), "no current context"),
		Entry("lacks its current context", strings.Replace(whole, "current-context: x", "current-context: z", 1), `it has no context "z"`),
		Entry("lacks its context's cluster", strings.Replace(whole, "cluster: c,", "cluster: C,", 1), `it has no cluster "C"`),
		Entry("lacks its context's user", strings.Replace(whole, "user: u}", "user: U}", 1), `it has no user "U"`),
		Entry("gives no server", strings.Replace(whole, `server: "SERVER"`, "", 1), "no server"),
		Entry("is not YAML", "clusters: [", "error loading config file"),
	)
})
