package health

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	clusterv1alpha1 "github.com/karmada-io/api/cluster/v1alpha1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/navarch-io/navarch/pkg/internal/cluster/member"
	"github.com/navarch-io/navarch/pkg/internal/kube/discovery"
)

// discovered is a member's version and APIs.
type discovered struct {
	version string
	apis    *discovery.Snapshot
	apisErr error
}

// discoverer runs discovery in the background, so that it never delays a probe. A member that fails during discovery must be reported with the others,
// or their objects would be evicted before it is known that most members are down.
type discoverer struct {
	// answer is nil unless a discovery is in progress.
	answer chan *discovered
	cancel context.CancelFunc
}

// await starts a discovery unless one is in progress. At the deadline it returns nil, and the discovery continues.
func (s *discoverer) await(ctx context.Context, m *member.Member, deadline time.Time) *discovered {
	if s.answer == nil {
		discoveryCtx, cancel := context.WithTimeout(ctx, probeTimeout)
		answer := make(chan *discovered, 1)
		s.answer, s.cancel = answer, cancel
		go func() { answer <- discover(discoveryCtx, m) }()
	}
	select {
	case found := <-s.answer:
		s.stop()
		return found
	case <-m.Clock.After(deadline.Sub(m.Clock.Now())):
	case <-ctx.Done():
	}
	return nil
}

// stop ends any discovery that is in progress.
func (s *discoverer) stop() {
	if s.answer != nil {
		s.cancel()
		s.answer = nil
	}
}

func discover(ctx context.Context, m *member.Member) *discovered {
	var found discovered
	if info, err := m.Client.ServerVersionWithContext(ctx); err == nil {
		found.version = info.GitVersion
	}
	found.apis, found.apisErr = m.Catalog.Refresh(ctx, 0)
	return &found
}

// setAPIs records a discovery. A group that did not answer keeps its last known entry, because its kinds are unknown and not absent.
func setAPIs(status *clusterv1alpha1.ClusterStatus, snapshot *discovery.Snapshot, failure error) {
	condition := metav1.Condition{
		Type: clusterv1alpha1.ClusterConditionCompleteAPIEnablements, Status: metav1.ConditionFalse, Reason: "Partial",
	}
	if failure != nil || len(snapshot.Kinds) == 0 {
		condition.Message = "the member does not list its APIs, so the last known list is kept"
		if len(status.APIEnablements) == 0 {
			condition.Reason, condition.Message = "Empty", "the member does not list its APIs"
		}
		if failure != nil {
			condition.Message += ": " + cause(failure)
		}
		meta.SetStatusCondition(&status.Conditions, condition)
		return
	}

	served := map[string][]clusterv1alpha1.APIResource{}
	for _, versions := range snapshot.Kinds {
		for _, resource := range versions {
			version := resource.GroupVersion().String()
			served[version] = append(served[version], clusterv1alpha1.APIResource{Name: resource.Resource, Kind: resource.Kind})
		}
	}
	var failed []string
	for _, version := range snapshot.Failed {
		failed = append(failed, version.String())
	}
	for _, known := range status.APIEnablements {
		if slices.Contains(failed, known.GroupVersion) {
			served[known.GroupVersion] = slices.Clone(known.Resources)
		}
	}
	status.APIEnablements = nil
	for _, version := range slices.Sorted(maps.Keys(served)) {
		slices.SortFunc(served[version], func(a, b clusterv1alpha1.APIResource) int { return strings.Compare(a.Name, b.Name) })
		status.APIEnablements = append(status.APIEnablements, clusterv1alpha1.APIEnablement{GroupVersion: version, Resources: served[version]})
	}

	condition.Message = fmt.Sprintf("no answer from %s, whose last known kinds are kept", strings.Join(failed[:min(len(failed), 10)], ", "))
	if len(failed) == 0 {
		condition.Status, condition.Reason, condition.Message = metav1.ConditionTrue, "Complete", "every API group answered"
	}
	meta.SetStatusCondition(&status.Conditions, condition)
}
