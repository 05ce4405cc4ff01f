package main

import (
	"context"
	"encoding/pem"
	"errors"
	"fmt"
	"time"

	clusterv1alpha1 "github.com/karmada-io/api/cluster/v1alpha1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
)

// manyMembers sends every Deployment to each of many stand-ins.
func manyMembers(ctx context.Context, f *fleet) error {
	// The first member also pays for code and caches that the rest share.
	if _, err := f.joinStandIns(ctx, 1, 10, 100); err != nil {
		return err
	}
	one, err := f.idle(ctx)
	if err != nil {
		return err
	}
	if _, err := f.joinStandIns(ctx, f.standIns-1, 10, 100); err != nil {
		return err
	}
	all, err := f.idle(ctx)
	if err != nil {
		return err
	}
	report("resident", "%.0f MiB, %.2f for each further member", all.residentMiB, (all.residentMiB-one.residentMiB)/float64(max(1, f.standIns-1)))

	w, err := f.propagated(ctx, "everywhere", f.objects)
	if err != nil {
		return err
	}
	c, err := f.measure(ctx, "create", func() error { return errors.Join(w.createAll(ctx), w.awaitTotals(ctx, f.standIns)) })
	if err != nil {
		return err
	}
	report("from create to the totals", "%.1f s, manager CPU %.1f s", c.took.Seconds(), c.cpuSeconds)
	report("  hub writes per Deployment", "%s", c.writes.per(f.objects))
	if all, err = f.idle(ctx); err != nil {
		return err
	}
	report("resident", "%s", all.memory())
	return nil
}

// largeMember joins one large stand-in, whose Pods then come and go.
func largeMember(ctx context.Context, f *fleet) error {
	before, err := f.idle(ctx)
	if err != nil {
		return err
	}
	members, err := f.joinStandIns(ctx, 1, f.nodes, f.pods)
	if err != nil {
		return err
	}
	const interval, perSecond = time.Minute, 100
	c, err := f.measure(ctx, "churn", func() error {
		for range int(interval.Seconds()) {
			members[0].churn(perSecond)
			if err := pass(ctx, time.Second); err != nil {
				return err
			}
		}
		return nil
	})
	after, usageErr := f.usage(ctx)
	if err = errors.Join(err, usageErr); err != nil {
		return err
	}
	report("the member costs", "%.0f MiB, and at most %.0f", after.residentMiB-before.residentMiB, after.peakMiB-before.residentMiB)
	report(fmt.Sprintf("%d Pods a second for %v", perSecond, interval), "hub writes %s, manager CPU %.1f s", c.writes.per(1), c.cpuSeconds)
	return nil
}

// joinStandIns returns once their Clusters count all their Nodes. They serve until ctx ends.
func (f *fleet) joinStandIns(ctx context.Context, count, nodes, pods int) (joined []*standIn, err error) {
	discovery, err := newDiscovery(f.hub.config)
	if err != nil {
		return nil, err
	}
	for range count {
		s := newStandIn(ctx, discovery, nodes, pods, !f.pagedLists)
		ca := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: s.Certificate().Raw})
		secret, err := f.hub.CoreV1().Secrets(v1alpha1.SystemNamespace).Create(ctx, &corev1.Secret{
			ObjectMeta: metav1.ObjectMeta{GenerateName: "stand-in-", Labels: map[string]string{"karmada.io/system": "true"}},
			Data:       map[string][]byte{clusterv1alpha1.SecretTokenKey: []byte("any"), clusterv1alpha1.SecretCADataKey: ca},
		}, metav1.CreateOptions{})
		if err != nil {
			return nil, err
		}
		s.name, joined = secret.Name, append(joined, s)
		err = f.hub.custom.Create(ctx, &clusterv1alpha1.Cluster{ObjectMeta: metav1.ObjectMeta{Name: s.name}, Spec: clusterv1alpha1.ClusterSpec{
			SyncMode: clusterv1alpha1.Push, APIEndpoint: s.URL, SecretRef: &clusterv1alpha1.LocalSecretReference{Namespace: secret.Namespace, Name: secret.Name},
		}})
		if err != nil {
			return nil, err
		}
	}
	for _, s := range joined {
		err = errors.Join(err, until(ctx, s.name+" to be counted", func() (bool, error) {
			var cluster clusterv1alpha1.Cluster
			err := f.hub.custom.Get(ctx, client.ObjectKey{Name: s.name}, &cluster)
			return cluster.Status.NodeSummary != nil && int(cluster.Status.NodeSummary.ReadyNum) == nodes, err
		}))
	}
	return joined, err
}
