// Package huawei asks Huawei Cloud ECS about machines, through Huawei's SDK.
package huawei

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"strings"

	"github.com/huaweicloud/huaweicloud-sdk-go-v3/core/auth/basic"
	"github.com/huaweicloud/huaweicloud-sdk-go-v3/core/config"
	"github.com/huaweicloud/huaweicloud-sdk-go-v3/core/sdkerr"
	ecs "github.com/huaweicloud/huaweicloud-sdk-go-v3/services/ecs/v2"
	"github.com/huaweicloud/huaweicloud-sdk-go-v3/services/ecs/v2/model"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/node/provider"
)

const (
	displayName = "ECS"
	// noSuchServer is the only error code that means that the server does not exist. Gateways and proxies also answer 404.
	noSuchServer = "Ecs.0114"
)

var (
	regionForm  = regexp.MustCompile(`^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$`)
	projectForm = regexp.MustCompile(`^[A-Za-z0-9][-A-Za-z0-9_]{0,63}$`)
	idForm      = regexp.MustCompile(`^(?:huaweicloud://)?([[:xdigit:]]{8}(?:-[[:xdigit:]]{4}){3}-[[:xdigit:]]{12})$`)
)

type project struct {
	region, id, endpoint string
	credentials          *basic.Credentials
	transport            *http.Transport
}

// New makes the provider for one project, which signs with the Secret's keys and never looks for others.
func New(spec v1alpha1.HuaweiProvider, secret map[string][]byte) (provider.Provider, error) {
	if !regionForm.MatchString(spec.Region) {
		return nil, errors.New("huawei.region is missing or malformed: set it to a region's ID, such as cn-north-4")
	}
	if !projectForm.MatchString(spec.ProjectID) {
		return nil, errors.New("huawei.projectID is missing or malformed: set it to the ID of the region's project")
	}
	endpoint, err := provider.ParseURL("huawei.endpoint", cmp.Or(spec.Endpoint, "https://ecs."+spec.Region+".myhuaweicloud.com"))
	if err != nil {
		return nil, err
	}
	if endpoint.Path != "" && endpoint.Path != "/" || endpoint.RawQuery != "" {
		return nil, errors.New("huawei.endpoint has a path or a query: give only the scheme, host and port")
	}
	// Given no keys, the SDK would use those of the machine that the manager runs on.
	accessKey, err := provider.Credential(secret, "accessKey")
	if err != nil {
		return nil, err
	}
	secretKey, err := provider.Credential(secret, "secretKey")
	if err != nil {
		return nil, err
	}
	credentials, err := basic.NewCredentialsBuilder().WithAk(accessKey).WithSk(secretKey).WithProjectId(spec.ProjectID).SafeBuild()
	if err != nil {
		return nil, fmt.Errorf("the Secret's accessKey and secretKey: %w", err)
	}
	return &project{
		region: spec.Region, id: spec.ProjectID, endpoint: endpoint.Scheme + "://" + endpoint.Host,
		credentials: credentials, transport: provider.NewTransport(nil),
	}, nil
}

func (p *project) Scope() string                     { return "huawei/" + p.region + "/" + p.id }
func (p *project) Region() string                    { return p.region }
func (p *project) Recognises(providerID string) bool { return idForm.MatchString(providerID) }
func (p *project) Round() provider.Ask               { return p.ask }
func (p *project) Close()                            { p.transport.CloseIdleConnections() }

func (p *project) ask(ctx context.Context, machine provider.Machine) provider.Verdict {
	match := idForm.FindStringSubmatch(machine.ProviderID)
	if match == nil {
		return provider.Unknownf("the provider ID is neither huaweicloud://UUID nor a UUID")
	}
	// ECS writes IDs in lower case, and might find no server under another spelling.
	id := strings.ToLower(match[1])

	// The SDK's calls take no context, so each gets a client whose transport carries it. Naming no region keeps
	// the SDK from calling IAM, and naming a user agent keeps it from describing this host and writing an ID file.
	call := &exchange{ctx: ctx, transport: p.transport}
	settings := config.DefaultHttpConfig().WithHttpRoundTripper(call).WithTimeout(0).WithAllowRedirects(false).WithUserAgent(names.FieldManager)
	client, err := ecs.EcsClientBuilder().WithEndpoints([]string{p.endpoint}).WithCredential(p.credentials).WithHttpConfig(settings).SafeBuild()
	if err != nil {
		return provider.Unknownf("the SDK made no client: %v", err)
	}
	response, err := showServer(ecs.NewEcsClient(client), id)

	var code string
	if refusal, ok := errors.AsType[*sdkerr.ServiceResponseError](err); ok {
		code = refusal.ErrorCode
	}
	switch {
	case call.status == 0:
		return provider.Failed(ctx, displayName, err)
	case call.status == http.StatusNotFound && code == noSuchServer:
		return provider.Verdict{State: provider.Gone, Cause: "ECS has no such server in this project"}
	case call.status != http.StatusOK:
		return provider.Refused(displayName, call.status, code)
	case err != nil || response.Server == nil:
		return provider.Unknownf("ECS answered HTTP 200 without a readable server: check the endpoint")
	case !strings.EqualFold(response.Server.Id, id):
		return provider.Unknownf("ECS answered about another server than was asked for")
	}
	return verdictOf(response.Server.Status)
}

// showServer recovers from panics in the SDK, which would otherwise end the manager. A body of null causes one.
func showServer(client *ecs.EcsClient, id string) (response *model.ShowServerResponse, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("the SDK panicked: %v", cause)
		}
	}()
	return client.ShowServer(&model.ShowServerRequest{ServerId: id})
}

func verdictOf(status string) provider.Verdict {
	v := provider.Verdict{Cause: "ECS gives the server's status as " + provider.Word(status)}
	switch status {
	case "ACTIVE", "BUILD", "REBOOT", "HARD_REBOOT", "REBUILD", "MIGRATING", "RESIZE", "VERIFY_RESIZE", "REVERT_RESIZE", "ERROR":
		v.State = provider.Exists
	case "SHUTOFF", "SHELVED", "SHELVED_OFFLOADED":
		v.State = provider.Stopped
	case "PAUSED", "SUSPENDED", "SOFT_DELETED":
		v.State, v.MayResume = provider.Stopped, true
	case "DELETED":
		v.State, v.Stated = provider.Gone, true
	}
	return v
}

// exchange is the transport of one call.
type exchange struct {
	ctx       context.Context
	transport http.RoundTripper
	// status is set once a whole answer has come. The SDK itself takes any status under 400 for success.
	status int
}

func (e *exchange) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := provider.Fetch(e.transport, request.WithContext(e.ctx))
	if err == nil {
		e.status = response.StatusCode
	}
	return response, err
}
