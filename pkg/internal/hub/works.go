package hub

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	workv1alpha1 "github.com/karmada-io/api/work/v1alpha1"
	workv1alpha2 "github.com/karmada-io/api/work/v1alpha2"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/uuid"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/render"
)

// FindWork returns the Work for a template in a member, trying each candidate name. If there is none, it returns
// a new Work that is not stored yet, with a free name, a permanent ID and its finalizer.
func FindWork(ctx context.Context, reader client.Reader, template names.Ref, cluster string, candidates []string) (*workv1alpha1.Work, error) {
	fresh := &workv1alpha1.Work{ObjectMeta: metav1.ObjectMeta{
		Namespace:  names.ExecutionNamespace(cluster),
		Labels:     map[string]string{workv1alpha2.WorkPermanentIDLabel: string(uuid.NewUUID())},
		Finalizers: []string{names.WorkFinalizer},
	}}
	for _, name := range candidates {
		var work workv1alpha1.Work
		switch err := reader.Get(ctx, client.ObjectKey{Namespace: fresh.Namespace, Name: name}, &work); {
		case apierrors.IsNotFound(err):
			fresh.Name = cmp.Or(fresh.Name, name)
		case err != nil:
			return nil, err
		case SoleManifest(&work) == template:
			return &work, nil
		}
	}
	if fresh.Name == "" {
		return nil, errors.New("other Works have taken each of its names")
	}
	return fresh, nil
}

// SoleManifest identifies the object of a Work that has exactly one.
func SoleManifest(work *workv1alpha1.Work) names.Ref {
	if manifests := work.Spec.Workload.Manifests; len(manifests) == 1 {
		if manifest, err := render.ParseHead(manifests[0]); err == nil {
			return names.RefOf(manifest)
		}
	}
	return names.Ref{}
}

// PutWork changes a copy of work and stores it, unless that changes nothing.
func PutWork(ctx context.Context, writer client.Writer, work *workv1alpha1.Work, change func(*workv1alpha1.Work) error) (written bool, err error) {
	want := work.DeepCopy()
	if err := change(want); err != nil {
		return false, err
	}
	return StoreWork(ctx, writer, work, want)
}

// StoreWork stores want in place of work, unless they are the same. work has no resourceVersion if it is new.
func StoreWork(ctx context.Context, writer client.Writer, work, want *workv1alpha1.Work) (written bool, err error) {
	switch {
	case work.ResourceVersion == "":
		err = writer.Create(ctx, want)
	case render.Same(work.ObjectMeta, want.ObjectMeta) && render.Same(work.Spec, want.Spec):
		return false, nil
	default:
		err = writer.Update(ctx, want)
	}
	if err != nil {
		return false, fmt.Errorf("writing the Work: %w", err)
	}
	return true, nil
}

// AbandonWorks removes the finalizer of Works, so that deleting them leaves their objects in the member.
func AbandonWorks(ctx context.Context, writer client.Writer, works []*workv1alpha1.Work) error {
	for _, work := range works {
		freed := work.DeepCopy()
		if controllerutil.RemoveFinalizer(freed, names.WorkFinalizer) {
			if err := client.IgnoreNotFound(writer.Patch(ctx, freed, client.MergeFrom(work))); err != nil {
				return fmt.Errorf("releasing the Work %s: %w", work.Name, err)
			}
		}
	}
	return nil
}

// WorksOf returns a binding's Works by member, from the Cache or Client of a View.
func WorksOf(ctx context.Context, reader client.Reader, binding client.ObjectKey) (map[string]*workv1alpha1.Work, error) {
	var list workv1alpha1.WorkList
	if err := reader.List(ctx, &list, client.MatchingFields{byBinding: binding.String()}, client.UnsafeDisableDeepCopy); err != nil {
		return nil, err
	}
	works := map[string]*workv1alpha1.Work{}
	for _, work := range Pointers(list.Items) {
		if cluster, ok := names.ClusterOf(work.Namespace); ok && (works[cluster] == nil || work.DeletionTimestamp.IsZero()) {
			works[cluster] = work
		}
	}
	return works, nil
}

// WorkLister reads Works from the cache. Its results must not be changed.
type WorkLister struct{ cache cache.Cache }

const byBinding = "binding"

func (l WorkLister) index(ctx context.Context) error {
	return l.cache.IndexField(ctx, &workv1alpha1.Work{}, byBinding, func(work client.Object) []string {
		if binding, ok := names.BindingOf(work); ok {
			return []string{binding.String()}
		}
		return nil
	})
}

// InCluster returns a member's Works.
func (l WorkLister) InCluster(ctx context.Context, cluster string) ([]*workv1alpha1.Work, error) {
	var list workv1alpha1.WorkList
	err := l.cache.List(ctx, &list, client.InNamespace(names.ExecutionNamespace(cluster)), client.UnsafeDisableDeepCopy)
	return Pointers(list.Items), err
}

// LastStatus returns what a member last reported of an object, as JSON, or nil if that cannot be had.
// Unlike the binding, the Work keeps it while the member is down.
func LastStatus(ctx context.Context, reader client.Reader, template names.Ref, member string) []byte {
	work, err := FindWork(ctx, reader, template, member, names.Work(template))
	if err != nil || len(work.Status.ManifestStatuses) == 0 || work.Status.ManifestStatuses[0].Status == nil {
		return nil
	}
	return work.Status.ManifestStatuses[0].Status.Raw
}
