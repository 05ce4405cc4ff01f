package harness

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

// Cloud is a machine provider on loopback. It serves the API of the HTTP provider, and that of Huawei ECS.
// As ECS, it has machines only for the access key "right".
type Cloud struct {
	*httptest.Server
	mu sync.Mutex
	// states is by machine ID: Exists, Stopped, Gone or Error. Any other machine is absent.
	states map[string]string
	asked  map[string]int
	before func(r *http.Request, id string, asked int)
}

// NewCloud starts a Cloud that lasts as long as the calling spec.
func NewCloud() *Cloud {
	c := &Cloud{states: map[string]string{}, asked: map[string]int{}}
	c.Server = httptest.NewServer(c)
	DeferCleanup(func() {
		c.CloseClientConnections()
		c.Close()
	})
	return c
}

// MachineID is the provider ID of the machine with a name. It has the form of a UUID.
func MachineID(name string) string {
	sum := sha256.Sum256([]byte(name))
	return fmt.Sprintf("%x-%x-%x-%x-%x", sum[:4], sum[4:6], sum[6:8], sum[8:10], sum[10:16])
}

// Set changes the state of the machine with a name.
func (c *Cloud) Set(name, state string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.states[MachineID(name)] = state
}

// Intercept calls before ahead of each answer, with the number of requests for that machine so far. It may block.
func (c *Cloud) Intercept(before func(r *http.Request, id string, asked int)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.before = before
}

// AskedAbout counts the requests for the machine with a name.
func (c *Cloud) AskedAbout(name string) int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.asked[MachineID(name)]
}

func (c *Cloud) ServeHTTP(w http.ResponseWriter, r *http.Request) {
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
