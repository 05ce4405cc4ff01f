// Package server connects a command to an API server, or says within seconds why it cannot and what to do.
package server

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"time"

	authorizationv1 "k8s.io/api/authorization/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/version"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/navarch-io/navarch/pkg/internal/hub"
	"github.com/navarch-io/navarch/pkg/internal/hub/names"
)

const (
	firstAnswerTimeout = 5 * time.Second
	requestTimeout     = 30 * time.Second
)

// Role says whether a server is the hub or a member, for messages and for the oldest supported version.
type Role struct {
	Name string
	// Flags names the command-line flags that choose this server.
	Flags  string
	Oldest *version.Version
}

// The two roles.
var (
	Hub    = Role{Name: "the hub", Flags: "--kubeconfig and --context", Oldest: version.MajorMinor(1, 30)}
	Member = Role{Name: "the member", Flags: "--cluster-kubeconfig and --cluster-context", Oldest: version.MajorMinor(1, 29)}
)

// Server is an API server that has answered.
type Server struct {
	client.Client
	Typed  *kubernetes.Clientset
	Config *rest.Config
	Role   Role
}

// Connect checks that a server answers, accepts the credentials and is recent enough.
func Connect(ctx context.Context, config *rest.Config, role Role) (*Server, error) {
	config = rest.CopyConfig(config)
	config.QPS = -1
	if config.Timeout == 0 {
		config.Timeout = requestTimeout
	}
	typed, err := kubernetes.NewForConfig(config)
	if err != nil {
		return nil, fmt.Errorf("the kubeconfig for %s cannot be used: %w; check %s", role.Name, err, role.Flags)
	}
	s := &Server{Typed: typed, Config: config, Role: role}
	ctx, cancel := context.WithTimeout(ctx, firstAnswerTimeout)
	defer cancel()
	// Anyone may read /version, so a request for /api checks the credentials.
	if err := typed.RESTClient().Get().AbsPath("/api").MaxRetries(0).Do(ctx).Error(); err != nil {
		return nil, s.Explain(err)
	}
	info, err := typed.ServerVersionWithContext(ctx)
	if err != nil {
		return nil, s.Explain(err)
	}
	running, err := version.ParseGeneric(info.GitVersion)
	if err != nil {
		return nil, s.Explain(errors.New("its /version names no version"))
	}
	if running.LessThan(role.Oldest) {
		return nil, fmt.Errorf("%s runs Kubernetes %s: upgrade it to %s or later", role.Name, info.GitVersion, role.Oldest)
	}
	s.Client, err = client.New(config, client.Options{Scheme: hub.Scheme, FieldOwner: names.FieldManager})
	return s, err
}

// explained marks an error that already names its server, so that it is not blamed on another server later.
type explained struct{ error }

func (e explained) Unwrap() error { return e.error }

// Explain adds the remedy to an error that came from talking to the server, and returns any other as it is.
func (s *Server) Explain(err error) error {
	if err == nil || errors.Is(err, context.Canceled) || errors.As(err, &explained{}) {
		return err
	}
	return explained{s.diagnose(err)}
}

func (s *Server) diagnose(err error) error {
	who := fmt.Sprintf("%s at %s", s.Role.Name, s.Config.Host)
	urlErr, failedToTalk := errors.AsType[*url.Error](err)
	certErr, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	switch {
	case apierrors.IsUnauthorized(err):
		return fmt.Errorf("%s rejects the credentials (unauthorized): renew them, or check %s", who, s.Role.Flags)
	case apierrors.IsForbidden(err):
		return fmt.Errorf("%s refuses: %w; use credentials that have this right, through %s", who, err, s.Role.Flags)
	case untrusted:
		return fmt.Errorf("the certificate of %s is not trusted: %w; put its CA in the kubeconfig, or check %s", who, certErr.Err, s.Role.Flags)
	case failedToTalk && urlErr.Timeout():
		return fmt.Errorf("cannot reach %s: it timed out; check that it is running, and %s", who, s.Role.Flags)
	case failedToTalk:
		return fmt.Errorf("cannot reach %s: %w; check that it is running, and %s", who, urlErr.Err, s.Role.Flags)
	case s.Client == nil:
		return fmt.Errorf("%s does not answer as a Kubernetes API server: %w; check %s", who, err, s.Role.Flags)
	}
	return err
}

// Right is a permission that a command needs.
type Right = authorizationv1.ResourceAttributes

// Rights returns one Right for each verb on a resource.
func Rights(on Right, verbs ...string) []Right {
	rights := make([]Right, len(verbs))
	for i, verb := range verbs {
		rights[i] = on
		rights[i].Verb = verb
	}
	return rights
}

// Lacking returns the rights that the credentials do not have.
func (s *Server) Lacking(ctx context.Context, rights ...Right) (missing []Right, err error) {
	for _, right := range rights {
		review, err := s.Typed.AuthorizationV1().SelfSubjectAccessReviews().Create(ctx,
			&authorizationv1.SelfSubjectAccessReview{Spec: authorizationv1.SelfSubjectAccessReviewSpec{ResourceAttributes: &right}}, metav1.CreateOptions{})
		if err != nil {
			return nil, s.Explain(err)
		}
		if !review.Status.Allowed {
			missing = append(missing, right)
		}
	}
	return missing, nil
}

// Require fails if a right is missing. Commands call it before their first write, so that a refusal leaves nothing half done.
func (s *Server) Require(ctx context.Context, rights ...Right) error {
	lacking, err := s.Lacking(ctx, rights...)
	if len(lacking) == 0 {
		return err
	}
	var missing []string
	for _, right := range lacking {
		missing = append(missing, strings.TrimSuffix(right.Verb+" "+right.Resource+"/"+right.Subresource, "/"))
	}
	return fmt.Errorf("on %s these credentials are forbidden to %s: use an administrator's, through %s", s.Role.Name, strings.Join(missing, ", "), s.Role.Flags)
}
