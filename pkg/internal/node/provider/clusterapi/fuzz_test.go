package clusterapi

import (
	"testing"

	. "github.com/onsi/gomega"
)

func FuzzKubeconfig(f *testing.F) {
	for _, user := range []string{"{token: a}", "{tokenFile: absent}", "{exec: {command: absent}}", "null"} {
		f.Add([]byte(`{current-context: c, contexts: [{name: c, context: {cluster: s, user: u}}],
 clusters: [{name: s, cluster: {server: "https://management.example"}}], users: [{name: u, user: ` + user + `}]}`))
	}
	f.Fuzz(func(t *testing.T, kubeconfig []byte) {
		if config, err := configOf(map[string][]byte{"kubeconfig": kubeconfig}); err == nil {
			g := NewWithT(t)
			g.Expect([]any{config.ExecProvider, config.AuthProvider, config.BearerTokenFile, config.CertFile, config.KeyFile, config.CAFile}).To(HaveEach(BeZero()))
			g.Expect(config.Host).To(MatchRegexp(`^(?i)https://`))
		}
	})
}
