package ui

import (
	"io/fs"
	"net/http"
	"net/http/httptest"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

var _ = DescribeTable("The guard",
	func(ctx SpecContext, method, host, path string, code int) {
		request, response := httptest.NewRequestWithContext(ctx, method, path, nil), httptest.NewRecorder()
		request.Host = host
		guard("TOKEN", new(refresher).routes()).ServeHTTP(response, request)
		Expect(response).To(HaveHTTPStatus(code))
		Expect(response).To(HaveHTTPHeaderWithValue("Content-Security-Policy", And(HavePrefix("default-src 'none'"), Not(ContainSubstring("unsafe")))))
		if code == http.StatusForbidden {
			Expect(response.Body.String()).NotTo(ContainSubstring("TOKEN"))
		}
	},
	Entry("serves the page", "GET", "127.0.0.1:1234", "/TOKEN/", 200),
	Entry("serves through a tunnel", "GET", "LocalHost:9", "/TOKEN/app.js", 200),
	Entry("adds a missing slash", "GET", "localhost", "/TOKEN", 302),
	Entry("wants a token", "GET", "127.0.0.1:1234", "/", 403),
	Entry("wants it for data", "GET", "127.0.0.1:1234", "/api/fleet", 403),
	Entry("wants it for files", "GET", "127.0.0.1:1234", "/app.js", 403),
	Entry("wants all of it", "GET", "127.0.0.1:1234", "/TOKE/", 403),
	Entry("wants no more than it", "GET", "127.0.0.1:1234", "/TOKENS/", 403),
	Entry("refuses another name", "GET", "other.example:1234", "/TOKEN/", 403),
	Entry("refuses a name that only begins well", "GET", "localhost.other.example", "/TOKEN/", 403),
	Entry("refuses no name", "GET", "", "/TOKEN/", 403),
	Entry("refuses writes", "POST", "127.0.0.1:1234", "/TOKEN/api/fleet", 405),
)

var _ = It("embeds a page that names no other host", func() {
	paths, err := fs.Glob(files, "page/*")
	Expect(paths, err).To(ContainElement("page/index.html"))
	for _, path := range paths {
		if path != "page/icon.svg" { // Its XML namespace looks like an address.
			Expect(files.ReadFile(path)).NotTo(ContainSubstring("://"), path)
		}
	}
})
