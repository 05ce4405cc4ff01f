package provider_test

import (
	"net/url"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/navarch-io/navarch/pkg/internal/node/provider"
)

func FuzzURL(f *testing.F) {
	for _, address := range []string{"https://cmdb.example/machines?key=1", "http://[::1]:80", "https://ann:secret@cmdb.example", "file:///a", "https:///a"} {
		f.Add(address)
	}
	f.Fuzz(func(t *testing.T, address string) {
		g := NewWithT(t)
		parsed, err := provider.ParseURL("url", address)
		if err != nil {
			g.Expect(err.Error()).To(MatchRegexp(`^url (is not a valid URL|has a user name)[a-zA-Z :/,']*$`), "it must not quote the address")
			return
		}
		// Requests are made from its text.
		again, err := url.Parse(parsed.String())
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(again).To(And(HaveField("Scheme", BeElementOf("http", "https")), HaveField("Host", parsed.Host), HaveField("User", BeNil())))
	})
}
