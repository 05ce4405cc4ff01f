package hub

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"k8s.io/utils/keymutex"
	"k8s.io/utils/lru"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// NamespaceReader reads Namespaces that must not be older than some other object.
type NamespaceReader struct {
	cache, live client.Reader
	// answers has the hub's last answer for each Namespace, by UID, so that many changes in one Namespace cost few reads.
	answers *lru.Cache
	locks   keymutex.KeyMutex
}

// Since returns a Namespace that is at least as new as the resourceVersion of another object. The cache alone cannot
// promise that, because each kind has its own watch. The result must not be changed.
func (r NamespaceReader) Since(ctx context.Context, name, version string) (*corev1.Namespace, error) {
	var cached corev1.Namespace
	if err := r.cache.Get(ctx, client.ObjectKey{Name: name}, &cached, client.UnsafeDisableDeepCopy); err != nil {
		return nil, err
	}
	r.locks.LockKey(name)
	defer func() { _ = r.locks.UnlockKey(name) }()
	kept, _ := r.answers.Get(cached.UID)
	read, _ := kept.(*corev1.NamespaceList)
	if read == nil || !atLeast(read.ResourceVersion, version) {
		// Unlike a get, a list says which resourceVersion the hub has reached.
		read = &corev1.NamespaceList{}
		if err := r.live.List(ctx, read, client.MatchingFields{"metadata.name": name}); err != nil {
			return nil, err
		}
		r.answers.Add(cached.UID, read)
	}
	if len(read.Items) == 0 || atLeast(cached.ResourceVersion, read.Items[0].ResourceVersion) {
		return &cached, nil
	}
	return &read.Items[0], nil
}

func atLeast(version, other string) bool {
	order, err := resourceversion.CompareResourceVersion(version, other)
	return err == nil && order >= 0
}
