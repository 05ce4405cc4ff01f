package member

import (
	clusterv1alpha1 "github.com/karmada-io/api/cluster/v1alpha1"
	workv1alpha1 "github.com/karmada-io/api/work/v1alpha1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/failover"
	"github.com/navarch-io/navarch/pkg/internal/hub"
	"github.com/navarch-io/navarch/pkg/internal/names"
	"github.com/navarch-io/navarch/pkg/internal/render"
)

// TenantOf is the hub namespace that a Work comes from, or empty.
func (m *Member) TenantOf(name string) string {
	work := m.peekWork(name)
	if work == nil {
		return ""
	}
	binding, _ := render.BindingOf(work)
	return binding.Namespace
}

// Urgent reports whether a Work brings the new copy of a failover or a drain, or takes the old one away.
func (m *Member) Urgent(name string) bool {
	work := m.peekWork(name)
	if work == nil || work.DeletionTimestamp.IsZero() {
		return work != nil && render.Urgent(work)
	}
	cluster, _ := hub.Peek[clusterv1alpha1.Cluster](m.lifetime, m.Hub.Cache, client.ObjectKey{Name: m.Name})
	return work.Annotations[v1alpha1.PurgeAnnotation] == "true" || cluster != nil && failover.Evicts(cluster)
}

func (m *Member) peekWork(name string) *workv1alpha1.Work {
	work, _ := hub.Peek[workv1alpha1.Work](m.lifetime, m.Hub.Cache, client.ObjectKey{Namespace: names.ExecutionNamespace(m.Name), Name: name})
	return work
}
