package ui

import (
	"context"
	"crypto/subtle"
	"embed"
	"encoding/json"
	"errors"
	"io/fs"
	"net/http"
	"net/url"
	"strings"

	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
)

//go:embed page
var files embed.FS

// answer is every reply to the page. It has Data or Error.
type answer struct {
	heading
	Data  any    `json:"data,omitempty"`
	Error string `json:"error,omitempty"`
}

// handler gets the data of one page.
type handler func(context.Context, *snapshot, url.Values) (any, error)

// badRequest is an error in the query.
type badRequest struct{ error }

func (rf *refresher) routes() http.Handler {
	page, err := fs.Sub(files, "page")
	utilruntime.Must(err)
	mux := http.NewServeMux()
	mux.Handle("/", http.FileServerFS(page))
	for path, get := range map[string]handler{"fleet": fleetView, "grid": gridView, "nodes": nodesView, "object": objectView, "reasons": reasonsView} {
		mux.HandleFunc("/api/"+path, func(w http.ResponseWriter, r *http.Request) {
			s := rf.current()
			reply := answer{heading: s.heading}
			w.Header().Set("Content-Type", "application/json")
			if data, err := get(r.Context(), s, r.URL.Query()); err == nil {
				reply.Data = data
			} else {
				reply.Error = rf.live.Explain(err).Error()
				if errors.As(err, &badRequest{}) {
					w.WriteHeader(http.StatusBadRequest)
				}
			}
			_ = json.NewEncoder(w).Encode(reply) // It fails only if the browser has left.
		})
	}
	return mux
}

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
