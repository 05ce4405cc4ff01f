package main

import (
	"encoding/json"
	"maps"
	"net/http"
	"slices"
	"strconv"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

type event struct {
	Type   watch.EventType `json:"type"`
	Object client.Object   `json:"object"`
}

// snapshot is a resource's objects at one version. Nodes and Pods are made as they are read.
type snapshot struct {
	version string
	count   int
	item    func(int) client.Object
}

// The caller must hold the lock.
func (s *standIn) snapshot(resource string) snapshot {
	version, oldest := strconv.Itoa(s.version), s.oldestPod
	switch resource {
	case "nodes":
		return snapshot{version, s.nodes, func(i int) client.Object { return node(i) }}
	case "pods":
		return snapshot{version, s.pods, func(i int) client.Object { return pod(oldest+i, s.nodes) }}
	}
	objects := slices.Collect(maps.Values(s.applied[resource]))
	return snapshot{version, len(objects), func(i int) client.Object { return objects[i] }}
}

func (s *standIn) list(w http.ResponseWriter, r *http.Request, resource string, kind metav1.TypeMeta) {
	s.mu.Lock()
	held := s.snapshot(resource)
	s.mu.Unlock()
	page := struct {
		metav1.TypeMeta `json:",inline"`
		metav1.ListMeta `json:"metadata"`
		Items           []client.Object `json:"items"`
	}{TypeMeta: metav1.TypeMeta{APIVersion: kind.APIVersion, Kind: kind.Kind + "List"}, ListMeta: metav1.ListMeta{ResourceVersion: held.version}}
	query, end := r.URL.Query(), held.count
	first, _ := strconv.Atoi(query.Get("continue"))
	// A real server ignores the limit on a list at version 0.
	limit, _ := strconv.Atoi(query.Get("limit"))
	if limit > 0 && first+limit < end && query.Get("resourceVersion") != "0" && s.applied[resource] == nil {
		end, page.Continue = first+limit, strconv.Itoa(first+limit)
	}
	for i := first; i < end; i++ {
		page.Items = append(page.Items, held.item(i))
	}
	_ = json.NewEncoder(w).Encode(page)
}

func (s *standIn) watch(w http.ResponseWriter, r *http.Request, resource string, kind metav1.TypeMeta) {
	initial := r.URL.Query().Get("sendInitialEvents") == "true"
	if initial && !s.streams {
		refuse(w, apierrors.NewBadRequest("sendInitialEvents is forbidden"))
		return
	}
	events := make(chan event, 2000)
	s.mu.Lock()
	held := s.snapshot(resource)
	s.watchers[events] = resource
	s.mu.Unlock()
	defer func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.watchers, events)
	}()

	out := json.NewEncoder(w)
	if initial {
		for i := range held.count {
			_ = out.Encode(event{watch.Added, held.item(i)})
		}
		_ = out.Encode(event{watch.Bookmark, &metav1.PartialObjectMetadata{TypeMeta: kind, ObjectMeta: metav1.ObjectMeta{
			ResourceVersion: held.version, Annotations: map[string]string{metav1.InitialEventsAnnotationKey: "true"},
		}}})
	}
	for http.NewResponseController(w).Flush() == nil {
		select {
		case next, open := <-events:
			if !open || out.Encode(next) != nil {
				return
			}
		case <-r.Context().Done():
			return
		}
	}
}
