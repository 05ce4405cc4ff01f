package member

import (
	workv1alpha1 "github.com/karmada-io/api/work/v1alpha1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/navarch-io/navarch/pkg/internal/names"
	"github.com/navarch-io/navarch/pkg/internal/quickcache"
	"github.com/navarch-io/navarch/pkg/internal/render"
)

// TenantOf is the hub namespace that a Work comes from, or empty.
func (m *Member) TenantOf(name string) string {
	work, _ := quickcache.Peek[workv1alpha1.Work](m.lifetime, m.Hub.Cache, client.ObjectKey{Namespace: names.ExecutionNamespace(m.Name), Name: name})
	if work == nil {
		return ""
	}
	binding, _ := render.BindingOf(work)
	return binding.Namespace
}
