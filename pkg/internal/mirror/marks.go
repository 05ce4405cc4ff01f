package mirror

import (
	"encoding/json"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// PatchTo is the merge patch that gives this version of the object another's labels and annotations.
// It names each key that goes: one that dropped the whole map would take with it the annotations that an Object leaves out.
func (o *Object) PatchTo(marked metav1.Object) ([]byte, error) {
	type metadata struct {
		Annotations     map[string]*string `json:"annotations,omitempty"`
		Labels          map[string]*string `json:"labels,omitempty"`
		ResourceVersion string             `json:"resourceVersion"`
	}
	return json.Marshal(map[string]metadata{
		"metadata": {changes(o.Annotations, marked.GetAnnotations()), changes(o.Labels, marked.GetLabels()), o.ResourceVersion},
	})
}

// changes has nil for a key that goes.
func changes(before, after map[string]string) map[string]*string {
	changed := map[string]*string{}
	for key := range before {
		if _, stays := after[key]; !stays {
			changed[key] = nil
		}
	}
	for key, value := range after {
		if old, had := before[key]; !had || old != value {
			changed[key] = &value
		}
	}
	return changed
}
