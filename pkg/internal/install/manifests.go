package install

import (
	"cmp"
	"fmt"
	"io/fs"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/navarch-io/navarch/crds"
	"github.com/navarch-io/navarch/pkg/internal/hub"
	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/kube/manifest"
)

const (
	admissionGroup = "admissionregistration.k8s.io"
	managedByLabel = "app.kubernetes.io/managed-by"
	// actionAnnotation, on an admission policy in crds/, is what its binding does. The default is Deny.
	actionAnnotation = "navarch.io/action"
	// modeAnnotation, on any object there, limits it to hubs of one mode.
	modeAnnotation = "navarch.io/hub-mode"
)

// systemLabel keeps an object from being claimed by a policy.
func systemLabel() map[string]string {
	return map[string]string{names.SystemLabel: "true", managedByLabel: names.FieldManager}
}

// manifests returns the roles, the flow control rules, the admission policies, each with its binding, and then the CRDs.
func manifests() ([]*unstructured.Unstructured, error) {
	var all []*unstructured.Unstructured
	for _, pattern := range []string{"roles/*.yaml", "flowcontrol/*.yaml", "admission/*.yaml", "*.yaml"} {
		paths, err := fs.Glob(crds.Files, pattern)
		if err != nil {
			return nil, err
		}
		for _, path := range paths {
			objects, err := decode(path)
			if err != nil {
				return nil, fmt.Errorf("reading the embedded %s: %w", path, err)
			}
			all = append(all, objects...)
		}
	}
	return all, nil
}

func decode(path string) ([]*unstructured.Unstructured, error) {
	file, err := crds.Files.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	read, err := manifest.Read(file)
	var objects []*unstructured.Unstructured
	for _, object := range read {
		object.SetLabels(labels.Merge(object.GetLabels(), systemLabel()))
		objects = append(objects, object)
		if object.GetKind() == "ValidatingAdmissionPolicy" {
			binding := object.DeepCopy()
			binding.SetKind("ValidatingAdmissionPolicyBinding")
			spec := map[string]any{
				"policyName": object.GetName(), "validationActions": []any{cmp.Or(object.GetAnnotations()[actionAnnotation], "Deny")},
			}
			if _, parameterized, _ := unstructured.NestedMap(object.Object, "spec", "paramKind"); parameterized {
				// Its parameters are the control plane's own objects of that kind.
				spec["paramRef"] = map[string]any{
					"selector": map[string]any{"matchLabels": map[string]any{names.SystemLabel: "true"}}, "parameterNotFoundAction": "Allow",
				}
			}
			binding.Object["spec"] = spec
			objects = append(objects, binding)
		}
	}
	return objects, err
}

// Expected returns what Install puts on a hub of one mode.
func Expected(mode hub.Mode) ([]*unstructured.Unstructured, error) {
	all, err := manifests()
	return slices.DeleteFunc(all, func(object *unstructured.Unstructured) bool { return forOtherMode(object, mode) }), err
}

func forOtherMode(object *unstructured.Unstructured, mode hub.Mode) bool {
	only := object.GetAnnotations()[modeAnnotation]
	return only != "" && only != string(mode)
}

// Installed reports whether Install wrote an object, and not another program that uses the same API.
func Installed(object *unstructured.Unstructured) bool {
	return object.GetLabels()[managedByLabel] == names.FieldManager
}

// CRD is one of the definitions that Install puts on a hub.
type CRD struct {
	Name string
	Kind schema.GroupVersionKind
}

// CRDs lists those definitions, each of which has one version. The result must not be changed.
var CRDs = sync.OnceValues(func() (found []CRD, err error) {
	all, err := manifests()
	for _, object := range all {
		group, _, _ := unstructured.NestedString(object.Object, "spec", "group")
		kind, isCRD, _ := unstructured.NestedString(object.Object, "spec", "names", "kind")
		if isCRD {
			versions, _, _ := unstructured.NestedSlice(object.Object, "spec", "versions")
			version, _, _ := unstructured.NestedString(versions[0].(map[string]any), "name")
			found = append(found, CRD{object.GetName(), schema.GroupVersionKind{Group: group, Version: version, Kind: kind}})
		}
	}
	return found, err
})
