package main

import (
	"cmp"
	"context"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	appsv1 "k8s.io/api/apps/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/applyconfigurations"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

var (
	// resourcePath captures the group and version, and the resource.
	resourcePath = regexp.MustCompile(`^/(?:api/(v1)|apis/([^/]+/[^/]+))(?:/namespaces/[^/]+)?/([a-z]+)(?:/[^/]+)?$`)
	schemas      = applyconfigurations.NewTypeConverter(scheme.Scheme)
	// kinds are all that a stand-in serves.
	kinds = map[string]string{"nodes": "Node", "pods": "Pod", "resourcequotas": "ResourceQuota", "limitranges": "LimitRange", "namespaces": "Namespace", "deployments": "Deployment"}
)

// standIn is a member with no more than a manager needs: it lists, watches and applies, in memory and in JSON.
// It has no authentication, admission, defaults, selectors or history, and each Deployment is ready as soon as it is applied.
type standIn struct {
	*httptest.Server
	name        string
	discovery   *discovery
	nodes, pods int
	streams     bool
	hangs       atomic.Bool

	mu        sync.Mutex
	version   int
	oldestPod int
	applied   map[string]map[client.ObjectKey]*unstructured.Unstructured
	watchers  map[chan event]string
}

func newStandIn(ctx context.Context, d *discovery, nodes, pods int, streams bool) *standIn {
	s := &standIn{discovery: d, nodes: nodes, pods: pods, streams: streams, version: 1, watchers: map[chan event]string{},
		applied: map[string]map[client.ObjectKey]*unstructured.Unstructured{"namespaces": {}, "deployments": {}}}
	s.Server = httptest.NewUnstartedServer(s)
	s.EnableHTTP2 = true
	s.StartTLS()
	context.AfterFunc(ctx, s.CloseClientConnections)
	return s
}

func (s *standIn) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if s.hangs.Load() {
		<-r.Context().Done()
		return
	}
	w.Header().Set("Content-Type", runtime.ContentTypeJSON)
	path := resourcePath.FindStringSubmatch(r.URL.Path)
	if path == nil {
		s.discovery.ServeHTTP(w, r)
		return
	}
	resource := path[3]
	kind := metav1.TypeMeta{APIVersion: path[1] + path[2], Kind: kinds[resource]}
	switch reads := r.Method == http.MethodGet && kind.Kind != "" && strings.HasSuffix(r.URL.Path, resource); {
	case reads && r.URL.Query().Has("watch"):
		s.watch(w, r, resource, kind)
	case reads:
		s.list(w, r, resource, kind)
	case r.Method == http.MethodPatch && s.applied[resource] != nil:
		s.apply(w, r, resource)
	default:
		refuse(w, apierrors.NewMethodNotSupported(schema.GroupResource{Resource: resource}, r.Method))
	}
}

func refuse(w http.ResponseWriter, why *apierrors.StatusError) {
	why.ErrStatus.APIVersion, why.ErrStatus.Kind = "v1", "Status"
	w.WriteHeader(int(why.ErrStatus.Code))
	_ = json.NewEncoder(w).Encode(why.ErrStatus)
}

func (s *standIn) apply(w http.ResponseWriter, r *http.Request, resource string) {
	object := &unstructured.Unstructured{}
	err := json.NewDecoder(r.Body).Decode(object)
	if err == nil {
		err = own(object, r.URL.Query().Get("fieldManager"))
	}
	if err != nil {
		refuse(w, apierrors.NewBadRequest(err.Error()))
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	key, change := client.ObjectKeyFromObject(object), watch.Modified
	before := s.applied[resource][key]
	if before == nil {
		before, change = &unstructured.Unstructured{}, watch.Added
	}
	object.SetUID(cmp.Or(before.GetUID(), uuid.NewUUID()))
	object.SetGeneration(before.GetGeneration() + 1)
	s.publish(resource, change, object)
	_ = json.NewEncoder(w).Encode(object)

	if resource == "deployments" {
		object = object.DeepCopy()
		object.Object["status"], _ = runtime.DefaultUnstructuredConverter.ToUnstructured(&appsv1.DeploymentStatus{
			ObservedGeneration: object.GetGeneration(), Replicas: replicasEach, UpdatedReplicas: replicasEach, ReadyReplicas: replicasEach, AvailableReplicas: replicasEach,
		})
		s.publish(resource, watch.Modified, object)
	}
	s.applied[resource][key] = object
}

// own records that a field manager has applied all fields of an object. Without that record, Navarch would see drift.
func own(object *unstructured.Unstructured, manager string) error {
	typed, err := schemas.ObjectToTyped(object)
	if err != nil {
		return err
	}
	set, err := typed.ToFieldSet()
	if err != nil {
		return err
	}
	raw, err := set.ToJSON()
	object.SetManagedFields([]metav1.ManagedFieldsEntry{{
		Manager: manager, Operation: metav1.ManagedFieldsOperationApply, APIVersion: object.GetAPIVersion(), FieldsType: "FieldsV1", FieldsV1: metav1.NewFieldsV1(string(raw)),
	}})
	return err
}

// publish gives an object the next version, and tells its watchers. The caller holds the lock.
func (s *standIn) publish(resource string, change watch.EventType, object client.Object) {
	s.version++
	object.SetResourceVersion(strconv.Itoa(s.version))
	for watcher, watched := range s.watchers {
		if watched != resource {
			continue
		}
		select {
		case watcher <- event{change, object}:
		default:
			// Close the watch, as a real server does when a watcher falls behind.
			close(watcher)
			delete(s.watchers, watcher)
		}
	}
}
