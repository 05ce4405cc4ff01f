package hub

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"k8s.io/utils/keymutex"
	"k8s.io/utils/lru"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

var (
	// namespaceReads has, by UID, the hub's last answer for a Namespace, so that a burst of changes in it costs few reads.
	namespaceReads = lru.New(1024)
	namespaceLocks = keymutex.NewHashed(64)
)

// NamespaceSince returns a Namespace that is at least as new as a resourceVersion of another object. The cache alone cannot
// promise that, as each kind has its own watch. The result must not be changed.
func (v *View) NamespaceSince(ctx context.Context, name, version string) (*corev1.Namespace, error) {
	var cached corev1.Namespace
	if err := v.Cache.Get(ctx, client.ObjectKey{Name: name}, &cached, client.UnsafeDisableDeepCopy); err != nil {
		return nil, err
	}
	namespaceLocks.LockKey(name)
	defer func() { _ = namespaceLocks.UnlockKey(name) }()
	kept, _ := namespaceReads.Get(cached.UID)
	read, _ := kept.(*corev1.NamespaceList)
	if read == nil || !atLeast(read.ResourceVersion, version) {
		// A list, as that says how far the hub had got.
		read = &corev1.NamespaceList{}
		if err := v.Live.List(ctx, read, client.MatchingFields{"metadata.name": name}); err != nil {
			return nil, err
		}
		namespaceReads.Add(cached.UID, read)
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
