// Package etcd looks after one member of the hub's etcd, from a container beside it.
package etcd

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"path/filepath"
	"time"

	"k8s.io/client-go/transport"
)

// Member is reached through etcd's JSON gateway. Five calls do not justify linking gRPC and etcd's client into both programs.
type Member struct {
	URL string
	// Certificates is a folder with ca.crt, tls.crt and tls.key.
	Certificates string
}

// call opens a new connection each time, so that it always uses the current certificates.
func (m Member) call(ctx context.Context, path string, request any, read func(*json.Decoder) error) error {
	in := func(name string) string { return filepath.Join(m.Certificates, name) }
	tlsConfig, err := transport.TLSConfigFor(&transport.Config{TLS: transport.TLSConfig{CAFile: in("ca.crt"), CertFile: in("tls.crt"), KeyFile: in("tls.key")}})
	if err != nil {
		return err
	}
	body, err := json.Marshal(request)
	if err != nil {
		return err
	}
	post, err := http.NewRequestWithContext(ctx, http.MethodPost, m.URL+"/v3/"+path, bytes.NewReader(body))
	if err != nil {
		return err
	}
	response, err := (&http.Client{Transport: &http.Transport{TLSClientConfig: tlsConfig, DisableKeepAlives: true}}).Do(post)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		text, _ := io.ReadAll(io.LimitReader(response.Body, 1<<10))
		return fmt.Errorf("etcd answers %s with %s: %s", path, response.Status, bytes.TrimSpace(text))
	}
	return read(json.NewDecoder(response.Body))
}

type object = map[string]any

func into(answer any) func(*json.Decoder) error {
	return func(d *json.Decoder) error { return d.Decode(answer) }
}

type status struct {
	Header struct {
		Member   string `json:"member_id"`
		Revision int64  `json:"revision,string"`
	} `json:"header"`
	Size  int64 `json:"dbSize,string"`
	InUse int64 `json:"dbSizeInUse,string"`
	Quota int64 `json:"dbSizeQuota,string"`
	// Errors include the alarms of all members.
	Errors []string `json:"errors"`
}

func (m Member) status(ctx context.Context) (s status, err error) {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	err = m.call(ctx, "maintenance/status", object{}, into(&s))
	return s, err
}

// CatchUp returns once the member has every write that the cluster has accepted. It fails without a quorum.
func (m Member) CatchUp(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	return m.call(ctx, "kv/range", object{"key": []byte("/")}, into(&object{}))
}

// Describe says what a snapshot would hold if it were taken now.
func (m Member) Describe(ctx context.Context) (Snapshot, error) {
	s, err := m.status(ctx)
	return Snapshot{Taken: time.Now().UTC().Truncate(time.Second), Revision: s.Header.Revision, Size: s.Size}, err
}

// Dump writes a snapshot, as `etcdctl snapshot save` would.
func (m Member) Dump(ctx context.Context, to io.Writer) error {
	var sum Checksum
	return m.call(ctx, "maintenance/snapshot", object{}, func(stream *json.Decoder) error {
		for {
			var message struct {
				Result struct{ Blob []byte }
				Error  *struct{ Message string }
			}
			switch err := stream.Decode(&message); {
			case errors.Is(err, io.EOF):
				return sum.Verify()
			case err != nil:
				return err
			case message.Error != nil:
				return fmt.Errorf("etcd broke off the snapshot: %s", message.Error.Message)
			}
			if _, err := io.MultiWriter(to, &sum).Write(message.Result.Blob); err != nil {
				return err
			}
		}
	})
}
