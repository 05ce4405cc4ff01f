// Package ui is `navarch ui`: a read-only dashboard on loopback that shows what the user's own credentials may read.
package ui

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/subtle"
	"embed"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"

	"github.com/navarch-io/navarch/pkg/internal/command"
)

// NewCommand returns the command.
func NewCommand(flags command.Flags) *cobra.Command {
	var port uint16
	c := &cobra.Command{
		Use:   "ui",
		Short: "Serve a live, read-only dashboard of the fleet on this machine",
		Long: "Serve a live, read-only dashboard of the fleet on 127.0.0.1, until interrupted.\n" +
			"It shows every namespace if your credentials may read them all, and otherwise your own. Use -n to show one namespace.\n" +
			"The address that it prints contains a token, which is new on each run. Requests without the token are refused.",
		Example: "  navarch ui\n  navarch ui -n shop --port 8090",
		Args:    cobra.NoArgs,
		RunE:    func(c *cobra.Command, _ []string) error { return run(c, flags, port) },
	}
	c.Flags().Uint16Var(&port, "port", 0, "The port on 127.0.0.1. Default: any free one")
	return c
}

func run(c *cobra.Command, flags command.Flags, port uint16) error {
	ctx, cancel := context.WithCancel(c.Context())
	defer cancel()
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", fmt.Sprint("127.0.0.1:", port))
	if err != nil {
		return fmt.Errorf("%w; choose another --port, or leave it out", err)
	}
	defer listener.Close()
	api, err := flags.Installed(ctx)
	if err != nil {
		return err
	}
	loader := flags.ToRawKubeConfigLoader()
	namespace, chosen, err := loader.Namespace()
	if err != nil {
		return err
	}
	config, err := loader.RawConfig()
	if err != nil {
		return err
	}
	snapshots := &refresher{
		live: api, name: cmp.Or(*flags.Context, config.CurrentContext, api.Config.Host), namespace: namespace, chosen: chosen,
		wanted: make(chan struct{}, 1),
	}
	if err := snapshots.start(ctx); err != nil {
		return api.Explain(err)
	}

	token := rand.Text()
	web := &http.Server{Handler: guard(token, snapshots.routes()), ReadHeaderTimeout: 10 * time.Second, MaxHeaderBytes: 64 << 10}
	context.AfterFunc(ctx, func() { _ = web.Close() })
	fmt.Fprintf(c.OutOrStdout(), "http://%s/%s/\n", listener.Addr(), token)
	fmt.Fprintln(c.ErrOrStderr(), "Open that address in a browser on this machine. Press Ctrl-C to stop.")
	if err := web.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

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
				} else if hubIsAway(err) {
					// This request has noticed before the refresher. The page then keeps what it shows.
					reply.Trouble = cmp.Or(reply.Trouble, reply.Error)
				}
			}
			_ = json.NewEncoder(w).Encode(reply) // It fails only if the browser has left.
		})
	}
	return mux
}

// hubIsAway reports whether an error is about the hub, and not about what was asked of it.
func hubIsAway(err error) bool {
	_, unreachable := errors.AsType[*url.Error](err)
	return unreachable || errors.Is(err, io.ErrUnexpectedEOF) || apierrors.IsUnauthorized(err) || apierrors.IsTooManyRequests(err) ||
		apierrors.IsServiceUnavailable(err) || apierrors.IsInternalError(err) || apierrors.IsTimeout(err)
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
