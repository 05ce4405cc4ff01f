package member

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	workv1alpha1 "github.com/karmada-io/api/work/v1alpha1"
	workv1alpha2 "github.com/karmada-io/api/work/v1alpha2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/lru"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/kube/dynamiccache"
	"github.com/navarch-io/navarch/pkg/internal/kube/loop"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/claim/dependency/order"
)

// WorkEvent is a change of one of the member's Works.
type WorkEvent = loop.Event[*workv1alpha1.Work]

// WorkName returns the name of the Work that an object in the member came from, according to its annotation.
func WorkName(object *dynamiccache.Object) string {
	return object.Annotations[workv1alpha2.WorkNameAnnotation]
}

// Identified is the object that an entry of a Work's status is about.
func Identified(id workv1alpha1.ResourceIdentifier) (names.Ref, schema.GroupVersionKind) {
	kind := schema.GroupVersionKind{Group: id.Group, Version: id.Version, Kind: id.Kind}
	return names.NewRef(kind.GroupKind(), id.Namespace, id.Name), kind
}

// Subjects returns the objects on which an event about a manifest is recorded: its Work, and its template if it has one.
func Subjects(work *workv1alpha1.Work, manifest *unstructured.Unstructured) []runtime.Object {
	uid, _, _ := unstructured.NestedString(manifest.Object, "metadata", "annotations", workv1alpha2.ResourceTemplateUIDAnnotation)
	if uid == "" {
		return []runtime.Object{work}
	}
	return []runtime.Object{work, &corev1.ObjectReference{
		APIVersion: manifest.GetAPIVersion(), Kind: manifest.GetKind(), Namespace: manifest.GetNamespace(), Name: manifest.GetName(), UID: types.UID(uid),
	}}
}

const byOrder = "order"

// parsed caches the result of order.Nodes. Otherwise a Work's manifests would be parsed at each change of its status,
// and those of a CRD for each of its custom resources.
var parsed = lru.New(4096)

// indexWorks adds the index that Find uses. An index is updated together with the cache, so it includes every Work that can be read there.
func indexWorks(ctx context.Context, cache client.FieldIndexer) error {
	return cache.IndexField(ctx, &workv1alpha1.Work{}, byOrder, func(object client.Object) (keys []string) {
		for _, node := range NodesOf(object.(*workv1alpha1.Work)) {
			for _, key := range node.Keys() {
				keys = append(keys, object.GetNamespace()+"/"+string(key))
			}
		}
		return keys
	})
}

// NodesOf is order.Nodes for a stored Work.
func NodesOf(work *workv1alpha1.Work) []order.Node {
	version := struct {
		uid           types.UID
		generation    int64
		needs, needed string
	}{work.UID, work.Generation, work.Annotations[v1alpha1.NeedsAnnotation], work.Annotations[v1alpha1.NeededAnnotation]}
	kept, ok := parsed.Get(version)
	if !ok {
		// The cached nodes must not point to the Work, or they would keep its manifests in memory.
		nodes := order.Nodes(work)
		for i := range nodes {
			nodes[i].Work = nil
		}
		parsed.Add(version, nodes)
		kept = nodes
	}
	nodes := slices.Clone(kept.([]order.Node))
	for i := range nodes {
		nodes[i].Work = work
	}
	return nodes
}

// Find searches the member's Works, as an order.Graph does. The results belong to the cache and must not be changed.
func (h *HubObjects) Find(ctx context.Context, key order.Key) ([]order.Node, error) {
	var list workv1alpha1.WorkList
	err := h.hub.Cache.List(ctx, &list, client.MatchingFields{byOrder: names.ExecutionNamespace(h.name) + "/" + string(key)}, client.UnsafeDisableDeepCopy)
	if err != nil {
		return nil, fmt.Errorf("looking among the member's Works: %w", err)
	}
	var found []order.Node
	for i := range list.Items {
		for _, node := range NodesOf(&list.Items[i]) {
			if slices.Contains(node.Keys(), key) {
				found = append(found, node)
			}
		}
	}
	slices.SortStableFunc(found, func(a, b order.Node) int { return cmp.Compare(a.Work.Name, b.Work.Name) })
	return found, nil
}
