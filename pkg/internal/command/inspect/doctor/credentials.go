package doctor

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/navarch-io/navarch/pkg/internal/cluster/access"
	"github.com/navarch-io/navarch/pkg/internal/cluster/agent/bootstrap"
	"github.com/navarch-io/navarch/pkg/internal/cluster/member"
)

// checkCredentials finds credentials that are exposed or no longer needed, and that the manager cannot fix by itself.
func (e *examiner) checkCredentials(ctx context.Context, c *check) error {
	members, err := e.members()
	if err != nil {
		return err
	}
	for _, m := range members {
		if member.MoveProxyCredentials(m.DeepCopy(), &corev1.Secret{}) {
			c.add(warning, m.Name, "its Cluster holds a proxy's credentials, which every tenant can read",
				"Move them to the keys proxyUsername, proxyPassword and proxyHeader of its Secret, and change them at the proxy.")
		}
		if m.reached == nil {
			continue
		}
		account := access.Account{Member: m.reached.Server, Cluster: m.Name, Namespace: bootstrap.Namespace(m.Cluster)}
		// A hub with limited rights may not look for the account. In that case join has already warned about it.
		karmada, _ := account.FindKarmada(ctx, m.settings.Token, time.Now())
		switch legacy := access.ServiceAccountOf(m.settings.Token, account.Namespace) == account.LegacyName(); {
		case legacy && karmada != nil:
			c.add(warning, m.Name, "the hub uses "+karmada.String()+", whose earlier tokens are never revoked",
				"Once Karmada no longer manages this cluster, run "+m.rejoin()+". That deletes the account, and applies the rules of --rbac, if you give that.")
		case legacy:
			c.add(warning, m.Name, "the hub uses the ServiceAccount "+account.LegacyName()+", whose earlier tokens are never revoked", "Run "+m.rejoin()+".")
		case karmada != nil:
			c.add(warning, m.Name, karmada.String()+" is still there, with its tokens", karmada.Remedy())
		}
	}
	c.Summary = "proxy passwords and old accounts"
	return nil
}
