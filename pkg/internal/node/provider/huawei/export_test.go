package huawei

import (
	"net/http"

	"github.com/navarch-io/navarch/pkg/internal/node/provider"
)

// TransportOf lets a test confine the provider to the test's own server.
func TransportOf(p provider.Provider) *http.Transport { return p.(*project).transport }

// EndpointOf shows where requests would go.
func EndpointOf(p provider.Provider) string { return p.(*project).endpoint }
