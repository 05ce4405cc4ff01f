package apply

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/interpreter"
	"github.com/navarch-io/navarch/pkg/internal/kube/dynamiccache"
	"github.com/navarch-io/navarch/pkg/internal/kube/managedfields"
)

const (
	// storageSettlePeriod lets each of a member's API servers learn of a new storage version. Until then, one may still store the old version.
	storageSettlePeriod = 10 * time.Second
	// rewritePage is how many objects one reconcile rewrites.
	rewritePage = 100
)

// storageMigration is the progress for one generation of a member's CRD. After a restart it begins again.
type storageMigration struct {
	uid        types.UID
	generation int64
	since      time.Time
	// next is the continue token of the objects that are left.
	next string
}

// retiresVersions reports whether a CRD was refused only because it drops versions that we delivered and that the member has stored.
func (a *applier) retiresVersions(o *objectApply, live *unstructured.Unstructured, refusal error) bool {
	causes := causesOf(refusal)
	if o.ref.GroupKind() != interpreter.CRD || len(causes) == 0 || !owns(a.member, o.work, live) {
		return false
	}
	ours := slices.DeleteFunc(live.GetManagedFields(), func(entry metav1.ManagedFieldsEntry) bool { return entry.Manager != names.FieldManager })
	return managedfields.Written(ours).Has(fieldpath.MakePathOrDie("spec", "versions")) &&
		!slices.ContainsFunc(causes, func(cause metav1.StatusCause) bool { return !strings.HasPrefix(cause.Field, "status.storedVersions") })
}

// migrateStorage takes the next of the steps after which the member accepts the CRD: it makes the manifest's storage version the member's,
// rewrites every object of the kind, and trims status.storedVersions.
func (a *applier) migrateStorage(ctx context.Context, o *objectApply, object, live *unstructured.Unstructured) (*blocked, error) {
	var wanted, present apiextensionsv1.CustomResourceDefinition
	converter := runtime.DefaultUnstructuredConverter
	if err := errors.Join(converter.FromUnstructured(object.Object, &wanted), converter.FromUnstructured(live.Object, &present)); err != nil {
		return nil, err
	}
	storage := storageVersion(&wanted)
	block := blockedf(reasonDependencyWaiting, "waiting until the member's objects are stored as %s, and no longer as %s", storage.Name,
		strings.Join(slices.DeleteFunc(slices.Clone(present.Status.StoredVersions), func(name string) bool { return name == storage.Name }), " or "))
	block.retryAfter = 100 * time.Millisecond
	patch := func(part string, content any, subresource ...string) error {
		body, err := json.Marshal(map[string]any{"metadata": map[string]string{"resourceVersion": present.ResourceVersion}, part: content})
		if err == nil {
			_, err = o.kind.Client("").Patch(ctx, present.Name, types.MergePatchType, body, metav1.PatchOptions{FieldManager: names.FieldManager}, subresource...)
		}
		return err
	}

	if current := storageVersion(&present); current.Name != storage.Name || !current.Served {
		spec, err := withStorageOf(&wanted, &present)
		if err != nil {
			return nil, err
		}
		return block, patch("spec", spec)
	}
	progress, _ := a.migrations.Get(present.Name)
	if progress.uid != present.UID || progress.generation != present.Generation {
		progress = storageMigration{uid: present.UID, generation: present.Generation, since: a.member.Clock.Now()}
		a.migrations.Set(present.Name, progress)
	}
	if left := storageSettlePeriod - a.member.Clock.Since(progress.since); left > 0 {
		block.retryAfter = left
		return block, nil
	}
	next, err := a.rewriteObjects(ctx, &wanted, progress.next)
	if err != nil {
		return nil, fmt.Errorf("storing its objects as %s: %w", storage.Name, err)
	}
	if next != "" {
		progress.next = next
		a.migrations.Set(present.Name, progress)
		return block, nil
	}
	if err := patch("status", map[string][]string{"storedVersions": {storage.Name}}, "status"); err != nil {
		return nil, err
	}
	a.migrations.Delete(present.Name)
	return block, nil
}

// rewriteObjects stores one page of a CRD's objects again, and returns the token of the next page.
func (a *applier) rewriteObjects(ctx context.Context, crd *apiextensionsv1.CustomResourceDefinition, token string) (next string, err error) {
	version := schema.GroupVersion{Group: crd.Spec.Group, Version: storageVersion(crd).Name}
	api := a.member.Metadata.Resource(version.WithResource(crd.Spec.Names.Plural))
	page, err := api.List(ctx, metav1.ListOptions{Limit: rewritePage, Continue: token})
	// An expired token comes with one that goes on in the present list. What was written meanwhile is in the new version already.
	if answer, ok := errors.AsType[*apierrors.StatusError](err); ok && answer.ErrStatus.Continue != "" {
		return answer.ErrStatus.Continue, nil
	} else if err != nil {
		return "", err
	}
	for _, item := range page.Items {
		// A patch that changes nothing is enough. But an entry of managedFields in a version that is gone would make every apply fail.
		metadata := map[string]any{}
		for i, entry := range item.ManagedFields {
			stays := func(v apiextensionsv1.CustomResourceDefinitionVersion) bool {
				return crd.Spec.Group+"/"+v.Name == entry.APIVersion
			}
			if !slices.ContainsFunc(crd.Spec.Versions, stays) {
				item.ManagedFields[i].APIVersion = version.String()
				metadata["managedFields"], metadata["resourceVersion"] = item.ManagedFields, item.ResourceVersion
			}
		}
		body, err := json.Marshal(map[string]any{"metadata": metadata})
		if err == nil {
			_, err = api.Namespace(item.Namespace).Patch(ctx, item.Name, types.MergePatchType, body, metav1.PatchOptions{FieldManager: names.FieldManager})
		}
		if err != nil && !dynamiccache.Gone(err, item.Name) {
			return "", err
		}
	}
	return page.Continue, nil
}

func storageVersion(crd *apiextensionsv1.CustomResourceDefinition) apiextensionsv1.CustomResourceDefinitionVersion {
	for _, version := range crd.Spec.Versions {
		if version.Storage {
			return version
		}
	}
	return apiextensionsv1.CustomResourceDefinitionVersion{}
}

// withStorageOf returns the present spec with the wanted storage version, for a member that has missed that step on the hub.
// It may also have missed a conversion webhook, and then its objects must not be cut down to the new schema.
func withStorageOf(wanted, present *apiextensionsv1.CustomResourceDefinition) (*apiextensionsv1.CustomResourceDefinitionSpec, error) {
	converts := func(spec *apiextensionsv1.CustomResourceDefinitionSpec) bool {
		return spec.Conversion != nil && spec.Conversion.Strategy == apiextensionsv1.WebhookConverter
	}
	spec, storage := present.Spec.DeepCopy(), storageVersion(wanted)
	if !converts(spec) && converts(&wanted.Spec) {
		spec.Conversion = wanted.Spec.Conversion
	}
	storage.Served = true
	spec.Versions = []apiextensionsv1.CustomResourceDefinitionVersion{storage}
	for _, version := range present.Spec.Versions {
		if version.Name == storage.Name {
			continue
		}
		if !converts(spec) && slices.Contains(present.Status.StoredVersions, version.Name) && version.Schema != nil && storage.Schema != nil {
			if field, lost := prunedBy(storage.Schema.OpenAPIV3Schema, version.Schema.OpenAPIV3Schema); lost {
				return nil, fmt.Errorf("the member still stores its objects as %s, and %s lacks the field %s: put %[1]s back in the CRD until the member has it with %[2]s as the storage version",
					version.Name, storage.Name, field)
			}
		}
		version.Storage = false
		spec.Versions = append(spec.Versions, version)
	}
	return spec, nil
}

// prunedBy finds a field that the old schema keeps and the next one does not.
func prunedBy(next, old *apiextensionsv1.JSONSchemaProps) (path string, lost bool) {
	keepsAll := func(schema *apiextensionsv1.JSONSchemaProps) bool {
		return ptr.Deref(schema.XPreserveUnknownFields, false)
	}
	switch {
	case old == nil:
		return "", false
	case next == nil:
		return "", true
	case keepsAll(next):
		return "", false
	case keepsAll(old):
		return ".*", true
	case old.Items != nil:
		return prunedBy(ptr.Deref(next.Items, apiextensionsv1.JSONSchemaPropsOrArray{}).Schema, old.Items.Schema)
	case old.AdditionalProperties != nil:
		path, lost = prunedBy(ptr.Deref(next.AdditionalProperties, apiextensionsv1.JSONSchemaPropsOrBool{}).Schema, old.AdditionalProperties.Schema)
		return ".*" + path, lost
	}
	for _, name := range slices.Sorted(maps.Keys(old.Properties)) {
		field, ok := next.Properties[name]
		if !ok {
			return "." + name, true
		}
		if path, lost := prunedBy(&field, new(old.Properties[name])); lost {
			return "." + name + path, true
		}
	}
	return "", false
}
