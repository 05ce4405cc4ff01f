package join

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/url"
	"time"

	clusterv1alpha1 "github.com/karmada-io/api/cluster/v1alpha1"
	authenticationv1 "k8s.io/api/authentication/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/cluster/agent/bootstrap"
	"github.com/navarch-io/navarch/pkg/internal/hub/server"
	"github.com/navarch-io/navarch/pkg/internal/kube/printer"
)

// identity is how an agent reaches the hub, and who it is there.
type identity struct {
	agentUser    string
	endpoint     *clientcmdapi.Cluster
	credential   *clientcmdapi.AuthInfo
	tokenExpires time.Time
	// replaced is the status.greeting of the Member before join restarted the agent.
	replaced string
}

func (j *joining) chooseIdentity(ctx context.Context, fleet []clusterv1alpha1.Cluster) error {
	keep := bootstrap.Pulls(j.before) && !j.NewIdentity
	switch {
	case j.AgentKubeconfig != "" && j.member == nil && (j.before == nil || j.before.Spec.ID == ""):
		return errors.New("an agent with --agent-kubeconfig does not enrol, so the hub would never learn which cluster it is: add --cluster-kubeconfig")
	case j.AgentKubeconfig != "":
		if err := j.readSupplied(ctx, fleet); err != nil {
			return fmt.Errorf("--agent-kubeconfig %s: %w", j.AgentKubeconfig, err)
		}
	case keep && !bootstrap.Enrols(j.before):
		return fmt.Errorf("the agent of %s has a supplied kubeconfig: give --agent-kubeconfig again, or --new-identity to have it enrol for a certificate", j.Name)
	default:
		j.agentUser = bootstrap.NewUser(j.Name)
		if keep {
			j.agentUser = bootstrap.User(j.before)
		}
		config := rest.AnonymousClientConfig(j.hub.Config)
		if err := rest.LoadTLSFiles(config); err != nil {
			return err
		}
		if config.Insecure {
			return errors.New("the hub's kubeconfig does not check its certificate, so an agent would trust any server at that address: put the hub's CA in the kubeconfig")
		}
		j.endpoint = &clientcmdapi.Cluster{Server: config.Host, CertificateAuthorityData: config.CAData, TLSServerName: config.ServerName}
	}
	if j.before != nil {
		j.HubAddress = cmp.Or(j.HubAddress, j.before.Annotations[v1alpha1.HubAddressAnnotation])
	}
	if j.HubAddress != "" {
		j.endpoint.Server = j.HubAddress
		return j.tryAddress(ctx)
	}
	if address, err := url.Parse(j.endpoint.Server); err == nil && j.deploys() && (address.Hostname() == "localhost" || net.ParseIP(address.Hostname()).IsLoopback()) {
		fmt.Fprintf(j.out, "Warning: a Pod cannot reach the hub at %s. Give its address as the member sees it, with --hub-address.\n", j.endpoint.Server)
	}
	return nil
}

// tryAddress fails if the agent would refuse the certificate at the address. Other errors are ignored, because the member may reach an
// address that this machine cannot.
func (j *joining) tryAddress(ctx context.Context) error {
	typed, err := kubernetes.NewForConfig(&rest.Config{
		Host: j.endpoint.Server, Timeout: 2 * time.Second,
		TLSClientConfig: rest.TLSClientConfig{CAData: j.endpoint.CertificateAuthorityData, ServerName: j.endpoint.TLSServerName},
	})
	if err != nil {
		return fmt.Errorf("--hub-address: %w", err)
	}
	_, err = typed.ServerVersionWithContext(ctx)
	if untrusted, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return fmt.Errorf("the agent would not trust the certificate at %s: %w; give a --hub-address that leads to the hub and is in its certificate", j.endpoint.Server, untrusted.Err)
	}
	return nil
}

// readSupplied takes the current context of the user's kubeconfig, and asks the hub who that is.
func (j *joining) readSupplied(ctx context.Context, fleet []clusterv1alpha1.Cluster) error {
	raw, err := (&clientcmd.ClientConfigLoadingRules{ExplicitPath: j.AgentKubeconfig}).Load()
	if err != nil {
		return err
	}
	if err := clientcmdapi.MinifyConfig(raw); err != nil {
		return err
	}
	if err := clientcmdapi.FlattenConfig(raw); err != nil {
		return err
	}
	chosen := raw.Contexts[raw.CurrentContext]
	j.endpoint, j.credential = raw.Clusters[chosen.Cluster], raw.AuthInfos[chosen.AuthInfo]
	if j.endpoint == nil || j.credential == nil {
		return errors.New("its current context needs a cluster and a user")
	}
	if bootstrap.IsToken(j.credential.Token) {
		return errors.New("it has a bootstrap token, which is valid only for enrolment: give another token, or a client certificate")
	}
	if j.deploys() && (j.credential.Exec != nil || j.credential.AuthProvider != nil || j.credential.TokenFile != "") {
		return errors.New("it needs a program or a file that the agent's Pod lacks: put a token or a client certificate in it")
	}
	config, err := clientcmd.NewDefaultClientConfig(*raw, nil).ClientConfig()
	if err != nil {
		return err
	}
	// The credential is tried at the address that works from this machine. That also proves that this hub accepts it.
	here := j.hub.Config
	config.Host, config.Proxy, config.Insecure, config.ServerName, config.CAData, config.CAFile = here.Host, here.Proxy, here.Insecure, here.ServerName, here.CAData, here.CAFile
	agent, err := server.Connect(ctx, config, server.Role{Name: server.Hub.Name, Flags: "that file", Oldest: server.Hub.Oldest})
	if err != nil {
		return err
	}
	review, err := agent.Typed.AuthenticationV1().SelfSubjectReviews().Create(ctx, &authenticationv1.SelfSubjectReview{}, metav1.CreateOptions{})
	if err != nil {
		return agent.Explain(err)
	}
	j.agentUser = review.Status.UserInfo.Username
	for i := range fleet {
		if other := &fleet[i]; other.Name != j.Name && bootstrap.Pulls(other) && bootstrap.User(other) == j.agentUser {
			return fmt.Errorf("its user %s is the agent of %s, and each would have the other's rights: give each member a user of its own", printer.Plain(j.agentUser), other.Name)
		}
	}
	if agent.Require(ctx, server.Right{Verb: "list", Group: clusterv1alpha1.GroupName, Resource: "clusters"}) == nil {
		fmt.Fprintf(j.out, "Warning: the user %s has more rights on the hub than an agent's, so the member is not confined. Give a user with no rights at all.\n", printer.Plain(j.agentUser))
	}
	return nil
}

// issueToken creates the enrolment token and tries it, so that the user sees a failure now and not later in the agent's log.
func (j *joining) issueToken(ctx context.Context) error {
	expires := time.Now().Add(cmp.Or(j.TokenTTL, DefaultTokenTTL))
	token, secret := bootstrap.NewToken(j.Name, j.agentUser, expires)
	if err := j.hub.Create(ctx, secret); err != nil {
		return j.hub.Explain(err)
	}
	j.undo = append(j.undo, func(ctx context.Context) error { return j.hub.Delete(ctx, secret) })
	j.credential, j.tokenExpires = &clientcmdapi.AuthInfo{Token: token}, expires

	config := rest.AnonymousClientConfig(j.hub.Config)
	config.BearerToken = token
	typed, err := kubernetes.NewForConfig(config)
	if err != nil {
		return err
	}
	var last error
	err = wait.PollUntilContextTimeout(ctx, 100*time.Millisecond, 5*time.Second, true, func(context.Context) (bool, error) {
		last = typed.RESTClient().Get().AbsPath("/api").Do(ctx).Error()
		return !apierrors.IsUnauthorized(last) || time.Now().After(expires), nil
	})
	if err != nil && ctx.Err() == nil {
		return errors.New("the hub accepts no bootstrap tokens: start its API server with --enable-bootstrap-token-auth, or give the agent a kubeconfig with --agent-kubeconfig")
	}
	return err
}

func (j *joining) encodeKubeconfig() ([]byte, error) {
	return clientcmd.Write(clientcmdapi.Config{
		Clusters: map[string]*clientcmdapi.Cluster{"hub": j.endpoint}, AuthInfos: map[string]*clientcmdapi.AuthInfo{j.Name: j.credential},
		Contexts: map[string]*clientcmdapi.Context{"hub": {Cluster: "hub", AuthInfo: j.Name}}, CurrentContext: "hub",
	})
}
