package main

import (
	"maps"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"sync"

	"k8s.io/client-go/rest"
)

// discovery answers what a stand-in is asked about itself with the hub's first answer, so that the documents have their real size.
type discovery struct {
	hub     *httputil.ReverseProxy
	mu      sync.Mutex
	answers map[[3]string]*httptest.ResponseRecorder
}

func newDiscovery(hub *rest.Config) (*discovery, error) {
	target, err := url.Parse(hub.Host)
	if err != nil {
		return nil, err
	}
	transport, err := rest.TransportFor(hub)
	return &discovery{answers: map[[3]string]*httptest.ResponseRecorder{}, hub: &httputil.ReverseProxy{Transport: transport, Rewrite: func(r *httputil.ProxyRequest) {
		r.SetURL(target)
		r.Out.Header.Del("Authorization")
	}}}, err
}

func (d *discovery) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.Method != http.MethodGet {
		w.WriteHeader(http.StatusMethodNotAllowed)
		return
	}
	key := [3]string{r.URL.Path, r.Header.Get("Accept"), r.Header.Get("If-None-Match")}
	d.mu.Lock()
	answer := d.answers[key]
	if answer == nil {
		answer = httptest.NewRecorder()
		if d.hub.ServeHTTP(answer, r); answer.Code < http.StatusBadRequest {
			d.answers[key] = answer
		}
	}
	d.mu.Unlock()
	maps.Copy(w.Header(), answer.Header())
	w.WriteHeader(answer.Code)
	_, _ = w.Write(answer.Body.Bytes())
}
