package ui

import (
	"crypto/subtle"
	"net/http"
	"net/url"
	"strings"
)

// policy lets the page load only our own files, and turns any attempt to make markup from a string into an error.
const policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

// guard serves next under /token/. The token is in the path because a cookie would also go to every other port of this machine.
func guard(token string, next http.Handler) http.Handler {
	next = http.StripPrefix("/"+token, next)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		for name, value := range map[string]string{
			"Content-Security-Policy": policy, "Cache-Control": "no-store", "Referrer-Policy": "no-referrer", "X-Content-Type-Options": "nosniff",
			"Cross-Origin-Opener-Policy": "same-origin", "Cross-Origin-Resource-Policy": "same-origin",
		} {
			w.Header().Set(name, value)
		}
		given, _, below := strings.Cut(strings.TrimPrefix(r.URL.Path, "/"), "/")
		// Any port is accepted, so that an SSH tunnel works. Other host names are refused, to prevent DNS rebinding.
		host := strings.ToLower((&url.URL{Host: r.Host}).Hostname())
		switch {
		case host != "127.0.0.1" && host != "localhost":
			http.Error(w, "This dashboard answers only as 127.0.0.1 or localhost.", http.StatusForbidden)
		case subtle.ConstantTimeCompare([]byte(given), []byte(token)) != 1:
			http.Error(w, "Open the whole address that `navarch ui` printed. It is new on each run.", http.StatusForbidden)
		case r.Method != http.MethodGet && r.Method != http.MethodHead:
			w.Header().Set("Allow", "GET, HEAD")
			http.Error(w, "This dashboard is read-only.", http.StatusMethodNotAllowed)
		case !below:
			http.Redirect(w, r, "/"+token+"/", http.StatusFound)
		default:
			next.ServeHTTP(w, r)
		}
	})
}
