package chart

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	rbacv1 "k8s.io/client-go/applyconfigurations/rbac/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/navarch-io/navarch/pkg/internal/cluster/pause"
	"github.com/navarch-io/navarch/pkg/internal/hub"
	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/hub/server"
	"github.com/navarch-io/navarch/pkg/internal/install"
	"github.com/navarch-io/navarch/pkg/internal/install/pki"
)

const rbacGroup = "rbac.authorization.k8s.io"

// Preparation is what must happen on a hub before a manager starts there.
type Preparation struct {
	// Hub loads the manager's connection. It fails until the Keeper has written that.
	Hub func() (*rest.Config, error)
	// Host is nil unless the chart runs the hub, in Namespace.
	Host      client.Client
	Namespace string
	Identity  hub.Identity
	// Timeout is how long to wait for the hub to answer.
	Timeout time.Duration
}

// Run waits for the hub, installs or upgrades Navarch on it, and pauses it if it has just been restored.
func (p Preparation) Run(ctx context.Context) error {
	var api *server.Server
	err := p.await(ctx, func(ctx context.Context) error {
		config, err := p.Hub()
		if err != nil {
			return err
		}
		if api, err = server.Connect(ctx, config, server.Hub); err != nil || p.Host == nil {
			return err
		}
		return p.authorize(ctx, api)
	})
	if err != nil {
		return err
	}
	identity, err := install.Install(ctx, api, p.Identity)
	if errors.Is(err, install.ErrCRDDeleted) {
		// This must not stop the manager from starting, because only the manager can release the CRD's objects.
		log.FromContext(ctx).Error(err, "Navarch is not completely installed")
		return nil
	}
	if err != nil {
		return api.Explain(err)
	}
	log.FromContext(ctx).Info("Navarch is installed", "hub", identity.ID, "mode", identity.Mode)
	if p.Host == nil {
		return nil
	}
	return p.pauseIfRestored(ctx, api)
}

func (p Preparation) await(ctx context.Context, try func(context.Context) error) error {
	var last error
	err := wait.PollUntilContextTimeout(ctx, 500*time.Millisecond, p.Timeout, true, func(ctx context.Context) (bool, error) {
		err := try(ctx)
		if err != nil && ctx.Err() == nil && (last == nil || last.Error() != err.Error()) {
			last = err
			log.FromContext(ctx).Info("Waiting for the hub", "reason", err.Error())
		}
		return err == nil, nil
	})
	if err != nil {
		return fmt.Errorf("gave up waiting for the hub: %w", cmp.Or(last, err))
	}
	return nil
}

// authorize gives the manager its rights through RBAC, where they can be seen and taken away. Nobody on a new hub may
// grant that but system:masters, so a certificate of that group is made for the one request, and never stored.
func (p Preparation) authorize(ctx context.Context, api *server.Server) error {
	everything := server.Right{Verb: "*", Group: "*", Resource: "*"}
	if api.Require(ctx, everything) == nil {
		return nil
	}
	authority, err := ReadAuthority(ctx, p.Host, p.Namespace)
	if err != nil {
		return err
	}
	pair, err := authority.Issue(pki.Request{User: "navarch:bootstrap", Groups: []string{"system:masters"}, Lifetime: time.Minute})
	if err != nil {
		return err
	}
	config := rest.AnonymousClientConfig(api.Config)
	config.CertData, config.KeyData = pair.Cert, pair.Key
	bootstrap, err := server.Connect(ctx, config, server.Hub)
	if err != nil {
		return err
	}
	// Any kind can be a template, and marking a Role as claimed takes all the rights that it grants.
	binding := rbacv1.ClusterRoleBinding(managerUser).WithLabels(map[string]string{names.SystemLabel: "true"}).
		WithRoleRef(rbacv1.RoleRef().WithAPIGroup(rbacGroup).WithKind("ClusterRole").WithName("cluster-admin")).
		WithSubjects(rbacv1.Subject().WithAPIGroup(rbacGroup).WithKind("User").WithName(managerUser))
	if err := bootstrap.Apply(ctx, binding, client.ForceOwnership); err != nil {
		return err
	}
	return api.Require(ctx, everything)
}

// pauseIfRestored removes the annotation only after the pause is stored, so a crash between the two steps only repeats the pause.
func (p Preparation) pauseIfRestored(ctx context.Context, api *server.Server) error {
	return retry.RetryOnConflict(retry.DefaultRetry, func() error {
		var keys corev1.Secret
		if err := p.Host.Get(ctx, client.ObjectKey{Namespace: p.Namespace, Name: KeysSecret}, &keys); err != nil {
			return err
		}
		reason, restored := keys.Annotations[RestoredAnnotation]
		if !restored {
			return nil
		}
		if err := pause.All(ctx, api, reason, time.Now()); err != nil {
			return fmt.Errorf("pausing the restored hub: %w", err)
		}
		log.FromContext(ctx).Info("Delivery is paused until `navarch resume --all`", "reason", reason)
		delete(keys.Annotations, RestoredAnnotation)
		return p.Host.Update(ctx, &keys)
	})
}
