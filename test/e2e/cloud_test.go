package e2e

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/httptest"
	"path"
	"strings"
	"sync"

	. "github.com/onsi/ginkgo/v2"
)

// cloud is a provider of machines on loopback. It speaks both Huawei's ECS API, to the access key "right", and the HTTP provider's.
type cloud struct {
	*httptest.Server
	mu sync.Mutex
	// states is by machine ID: Exists, Stopped, Gone or Error. Any other machine is absent.
	states map[string]string
	asked  map[string]int
	// before, if set, runs before each answer, and may hang.
	before func(r *http.Request, id string, asked int)
}

func newCloud() *cloud {
	c := &cloud{states: map[string]string{}, asked: map[string]int{}}
	c.Server = httptest.NewServer(c)
	DeferCleanup(func() {
		c.CloseClientConnections()
		c.Close()
	})
	return c
}

// machineID is a UUID that stands for a name.
func machineID(name string) string {
	sum := sha256.Sum256([]byte(name))
	return fmt.Sprintf("%x-%x-%x-%x-%x", sum[:4], sum[4:6], sum[6:8], sum[8:10], sum[10:16])
}

func (c *cloud) set(name, state string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.states[machineID(name)] = state
}

func (c *cloud) intercept(before func(r *http.Request, id string, asked int)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.before = before
}

func (c *cloud) askedAbout(name string) int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.asked[machineID(name)]
}

func (c *cloud) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	id, huawei := r.FormValue("providerID"), strings.Contains(r.URL.Path, "/cloudservers/")
	if huawei {
		id = path.Base(r.URL.Path)
	}
	c.mu.Lock()
	c.asked[id]++
	state, asked, before := c.states[id], c.asked[id], c.before
	c.mu.Unlock()
	if before != nil {
		before(r, id, asked)
	}

	w.Header().Set("Content-Type", "application/json")
	status := map[string]string{"Exists": "ACTIVE", "Stopped": "SHUTOFF"}[state]
	switch {
	case state == "Error":
		w.WriteHeader(http.StatusInternalServerError)
	case !huawei && status == "":
		fmt.Fprint(w, `{"state":"Gone"}`)
	case !huawei:
		fmt.Fprintf(w, `{"state":%q}`, state)
	case status == "" || !strings.Contains(r.Header.Get("Authorization"), "Access=right,"):
		w.WriteHeader(http.StatusNotFound)
		fmt.Fprintf(w, `{"error":{"code":"Ecs.0114","message":"Instance[%s] could not be found."}}`, id)
	default:
		fmt.Fprintf(w, `{"server":{"id":%q,"status":%q}}`, id, status)
	}
}
