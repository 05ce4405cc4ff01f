package ui

import (
	"context"
	"embed"
	"encoding/json"
	"errors"
	"io/fs"
	"net/http"
	"net/url"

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
