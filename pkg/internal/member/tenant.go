package member

import (
	workv1alpha1 "github.com/karmada-io/api/work/v1alpha1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/navarch-io/navarch/pkg/internal/names"
	"github.com/navarch-io/navarch/pkg/internal/render"
)

// TenantOf is the hub namespace that a Work comes from, or empty.
func (m *Member) TenantOf(name string) string {
	var work workv1alpha1.Work
	if m.Hub.Cache.Get(m.lifetime, client.ObjectKey{Namespace: names.ExecutionNamespace(m.Name), Name: name}, &work, client.UnsafeDisableDeepCopy) != nil {
		return ""
	}
	binding, _ := render.BindingOf(&work)
	return binding.Namespace
}
