//go:build chaos

package chaos

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/client-go/rest"
)

// Store is the etcd that the sandbox's API servers share. Its revisions put every write to the hub and to
// the members in one order, and it can be read while they are down.
type Store struct {
	url    string
	client *http.Client
}

// write is one revision of one key. A deletion has no value.
type write struct {
	Revision int64  `json:"mod_revision,string"`
	Key      []byte `json:"key"`
	Value    []byte `json:"value"`
}

func openStore(dir string, admin *rest.Config) *Store {
	GinkgoHelper()
	type part struct{ Name, URL string }
	var state struct{ Parts []part }
	data, err := os.ReadFile(filepath.Join(dir, "sandbox.json"))
	Expect(err).NotTo(HaveOccurred())
	Expect(json.Unmarshal(data, &state)).To(Succeed())
	var etcd part
	Expect(state.Parts).To(ContainElement(HaveField("Name", "etcd"), &etcd))
	trust, err := rest.TLSConfigFor(admin)
	Expect(err).NotTo(HaveOccurred())
	return &Store{url: etcd.URL, client: &http.Client{Transport: &http.Transport{TLSClientConfig: trust}}}
}

func (s *Store) call(ctx context.Context, path string, request object, read func(*json.Decoder) error) error {
	body, err := json.Marshal(request)
	if err != nil {
		return err
	}
	post, err := http.NewRequestWithContext(ctx, http.MethodPost, s.url+"/v3/"+path, bytes.NewReader(body))
	if err != nil {
		return err
	}
	response, err := s.client.Do(post)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("etcd answers %s with %s", path, response.Status)
	}
	return read(json.NewDecoder(response.Body))
}

// Follow passes on every write since the sandbox was made, in order and across restarts, until ctx ends.
func (s *Store) Follow(ctx context.Context, each func(write)) error {
	errGap := errors.New("etcd was compacted past what the checker has seen")
	var seen int64
	for ctx.Err() == nil {
		all := object{"key": []byte{0}, "range_end": []byte{0}, "start_revision": seen + 1}
		err := s.call(ctx, "watch", object{"create_request": all}, func(stream *json.Decoder) error {
			for {
				var message struct {
					Result struct {
						Compacted int64 `json:"compact_revision,string"`
						Events    []struct{ KV write }
					}
				}
				if err := stream.Decode(&message); err != nil {
					return err
				}
				if message.Result.Compacted > 0 {
					return errGap
				}
				for _, event := range message.Result.Events {
					each(event.KV)
					seen = event.KV.Revision
				}
			}
		})
		if errors.Is(err, errGap) {
			return err
		}
		pass(ctx, 100*time.Millisecond)
	}
	return nil
}

// Revision is the latest revision of etcd.
func (s *Store) Revision(ctx context.Context) (int64, error) {
	var answer struct {
		Header struct {
			Revision int64 `json:"revision,string"`
		}
	}
	err := s.call(ctx, "kv/range", object{"key": []byte{0}}, func(d *json.Decoder) error { return d.Decode(&answer) })
	return answer.Header.Revision, err
}

// Compact drops the history before a revision.
func (s *Store) Compact(ctx context.Context, revision int64) error {
	return s.call(ctx, "kv/compaction", object{"revision": revision}, func(*json.Decoder) error { return nil })
}
