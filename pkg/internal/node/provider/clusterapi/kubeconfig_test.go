package clusterapi_test

import (
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/node/provider/clusterapi"
)

const soundKubeconfig = `
current-context: it
contexts: [{name: it, context: {cluster: there, user: me}}]
clusters: [{name: there, cluster: {server: "https://management.example"}}]
users: [{name: me, user: {token: hush}}]
`

var _ = Describe("Making a Cluster API provider", func() {
	DescribeTable("refuses a kubeconfig, without quoting it, that has",
		func(old, replacement, words string) {
			// These would send a loader with a fallback to the manager's own cluster.
			GinkgoT().Setenv("KUBERNETES_SERVICE_HOST", "hub.example")
			GinkgoT().Setenv("KUBERNETES_SERVICE_PORT", "443")
			spec := v1alpha1.ClusterAPIProvider{Namespace: "fleet", SecretRef: secretRef}
			Expect(clusterapi.New(spec, "north", map[string][]byte{"kubeconfig": []byte(soundKubeconfig)}, nil)).NotTo(BeNil())
			secret := map[string][]byte{"kubeconfig": []byte(strings.Replace(soundKubeconfig, old, replacement, 1))}
			Expect(clusterapi.New(spec, "north", secret, nil)).Error().To(MatchError(And(ContainSubstring(words), Not(ContainSubstring("hush")))))
		},
		Entry("nothing in it", soundKubeconfig, "\n", "kubeconfig (or value) is missing or empty"),
		Entry("no settings", soundKubeconfig, "{}", "current-context"),
		Entry("bad syntax", "hush}}]", "hush", "cannot be parsed"),
		Entry("no current context", "current-context: it", "", "current-context"),
		Entry("no such cluster", "cluster: there", "cluster: other", "lacks the cluster"),
		Entry("no such user", "user: me", "user: other", "lacks the user"),
		Entry("no server", "https://management.example", "", "server is not a valid URL"),
		Entry("a password in its server", "https://", "https://me:hush@", "password"),
		Entry("a token for a server without TLS", "https://", "http://", "use https"),
		Entry("a command", "token: hush", "exec: {apiVersion: client.authentication.k8s.io/v1, command: hush, interactiveMode: Never}", "never run"),
		Entry("a command for another user", "users: [", "users: [{name: other, user: {exec: {command: hush}}}, ", "never run"),
		Entry("an auth provider", "token: hush", "auth-provider: {name: oidc}", "never run"),
		Entry("a token file", "token: hush", "tokenFile: hush", "never read"),
		Entry("a certificate file", "token: hush", "client-certificate: hush", "never read"),
		Entry("a key file", "token: hush", "client-key: hush", "never read"),
		Entry("an authority file", "server:", "certificate-authority: hush, server:", "never read"),
		Entry("an authority that is no certificate", "server:", "certificate-authority-data: aHVzaA==, server:", "PEM"),
		Entry("a bad proxy", "server:", `proxy-url: "ftp://me:hush@proxy.example", server:`, "not valid"),
	)

	DescribeTable("refuses a bad spec",
		func(spec v1alpha1.ClusterAPIProvider, words string) {
			Expect(clusterapi.New(spec, "north", nil, nil)).Error().To(MatchError(ContainSubstring(words)))
		},
		Entry("no namespace", v1alpha1.ClusterAPIProvider{}, "clusterAPI.namespace"),
		Entry("a bad name", v1alpha1.ClusterAPIProvider{Namespace: "fleet", ClusterName: "a/b"}, "clusterAPI.clusterName"),
		Entry("no way to connect", v1alpha1.ClusterAPIProvider{Namespace: "fleet"}, "clusterAPI.secretRef"),
	)
})
