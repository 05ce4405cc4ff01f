package join

import (
	"context"
	"fmt"
	"time"

	clusterv1alpha1 "github.com/karmada-io/api/cluster/v1alpha1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/navarch-io/navarch/pkg/internal/cluster/access"
	"github.com/navarch-io/navarch/pkg/internal/cluster/member"
)

// newToken creates a ServiceAccount and tries its token as the manager will, so that the user sees a failure now.
func (j *joining) newToken(ctx context.Context) (err error) {
	current := access.ServiceAccountOf(j.oldToken, j.Namespace)
	if err := j.account.ResetNext(ctx, current); err != nil {
		return err
	}
	j.serviceAccount, err = j.account.CreateNext(ctx, current)
	if err != nil {
		return err
	}
	config, closeConnections := j.settings.Config()
	defer closeConnections()
	j.settings.Token, err = j.account.Token(ctx, j.serviceAccount, config)
	return err
}

// revokeOldTokens runs after the hub has its new credential, so that the hub can reach the member at all times.
func (j *joining) revokeOldTokens(ctx context.Context) error {
	if j.member == nil {
		return nil
	}
	if !j.pulls() {
		if _, err := j.account.RevokeReplaced(ctx, j.serviceAccount); err != nil {
			return err
		}
		deleted, err := j.account.RevokeLegacy(ctx)
		j.sayRemoved(deleted)
		if err != nil {
			return err
		}
	}
	said, err := j.account.RevokeKarmada(ctx, j.oldToken, time.Now())
	fmt.Fprint(j.out, said)
	if j.pulls() && apierrors.IsForbidden(err) {
		return nil // With --enrolment-out the user needs no rights in the member.
	}
	return err
}

func (j *joining) sayRemoved(objects []string) {
	for _, object := range objects {
		fmt.Fprintln(j.out, "Removed from the member:", object)
	}
}

// HubCredential reads the settings with which the manager connects to a push member.
func HubCredential(ctx context.Context, hub client.Reader, cluster *clusterv1alpha1.Cluster) (member.Settings, error) {
	secret, err := member.SecretOf(ctx, hub, cluster)
	return member.SettingsOf(cluster, secret), err
}
