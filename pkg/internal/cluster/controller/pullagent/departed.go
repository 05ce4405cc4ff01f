package pullagent

import (
	"time"

	workv1alpha1 "github.com/karmada-io/api/work/v1alpha1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/cache"

	"github.com/navarch-io/navarch/pkg/internal/cluster/member"
	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/render"
)

// departedFor is how long after a Work's removal its agent may still send events about it.
const departedFor = 10 * time.Minute

// departed remembers the subjects of removed Works. An agent removes a Work's finalizer at once but sends events in batches, so these arrive later.
// It is filled from the hub's own Works, never from what an agent says, and is safe for concurrent use.
type departed struct{ subjects *cache.Expiring }

// placed is a Work, or its template, in one execution namespace.
type placed struct {
	namespace string
	ref       names.Ref
}

func (d departed) note(work *workv1alpha1.Work) {
	remember := func(subject *corev1.ObjectReference) {
		d.subjects.Set(placed{work.Namespace, refOf(subject)}, subject, departedFor)
	}
	remember(&corev1.ObjectReference{
		APIVersion: workv1alpha1.GroupVersion.String(), Kind: workv1alpha1.ResourceKindWork, Namespace: work.Namespace, Name: work.Name, UID: work.UID,
	})
	if len(work.Spec.Workload.Manifests) != 1 {
		return
	}
	if manifest, err := render.Parse(work.Spec.Workload.Manifests[0]); err == nil {
		for _, subject := range member.Subjects(work, manifest) {
			if template, ok := subject.(*corev1.ObjectReference); ok {
				remember(template)
			}
		}
	}
}

// find returns nil unless the object has recently left that member.
func (d departed) find(cluster string, ref names.Ref) *corev1.ObjectReference {
	found, _ := d.subjects.Get(placed{names.ExecutionNamespace(cluster), ref})
	subject, _ := found.(*corev1.ObjectReference)
	return subject
}

func refOf(object *corev1.ObjectReference) names.Ref {
	return names.NewRef(object.GroupVersionKind().GroupKind(), object.Namespace, object.Name)
}
