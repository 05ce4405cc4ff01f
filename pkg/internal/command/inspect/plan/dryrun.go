package plan

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/jsonmergepatch"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/client-go/kubernetes/scheme"
	kubectlutil "k8s.io/kubectl/pkg/util"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/navarch-io/navarch/pkg/internal/command"
	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/interpreter"
)

const parallelDryRuns = 8

// dryRun asks the hub what `kubectl apply` would store: with its defaults, and merged with what is there.
type dryRun struct {
	api client.Client
	// namespace is for objects that name none. If it was chosen with -n, they may name no other.
	namespace string
	chosen    bool
	// fieldManager is empty for kubectl's client-side apply.
	fieldManager string

	// newKinds and newNamespaces are defined by the files themselves. A value of newKinds is true for a namespaced kind.
	newKinds      map[schema.GroupKind]bool
	newNamespaces sets.Set[string]
}

// all returns the objects as they would be stored, and which of them would be new.
func (d *dryRun) all(ctx context.Context, sources []command.Source) ([]*unstructured.Unstructured, sets.Set[names.Ref], error) {
	d.newKinds, d.newNamespaces = map[schema.GroupKind]bool{}, sets.New[string]()
	for _, s := range sources {
		text := func(path ...string) string {
			value, _, _ := unstructured.NestedString(s.Object, path...)
			return value
		}
		switch s.GroupVersionKind().GroupKind() {
		case interpreter.Namespace:
			d.newNamespaces.Insert(s.GetName())
		case interpreter.CRD:
			d.newKinds[schema.GroupKind{Group: text("spec", "group"), Kind: text("spec", "names", "kind")}] = text("spec", "scope") == "Namespaced"
		}
	}
	seen := map[names.Ref]string{}
	for _, s := range sources {
		if err := d.locate(s.Unstructured); err != nil {
			return nil, nil, fmt.Errorf("%s: %w", s.File, err)
		}
		ref := names.RefOf(s.Unstructured)
		if first, twice := seen[ref]; twice {
			return nil, nil, fmt.Errorf("%s: %s is in %s already: remove one of the two", s.File, ref, first)
		}
		seen[ref] = s.File
	}

	stored, failures := make([]*unstructured.Unstructured, len(sources)), make([]error, len(sources))
	var group errgroup.Group
	group.SetLimit(parallelDryRuns)
	for i, s := range sources {
		group.Go(func() (err error) {
			stored[i], err = d.one(ctx, s.Unstructured)
			if err != nil {
				failures[i] = fmt.Errorf("%s: applying %s would fail: %s", s.File, names.RefOf(s.Unstructured), interpreter.Redact(err.Error(), s.Unstructured))
			}
			return nil
		})
	}
	_ = group.Wait()
	if err := cmp.Or(failures...); err != nil {
		return nil, nil, err
	}
	return stored, stamp(stored), nil
}

// stamp gives new objects a creation time and resourceVersion as if they were created now and in this order, because Lazy policies compare
// those. It returns the new objects.
func stamp(objects []*unstructured.Unstructured) sets.Set[names.Ref] {
	fresh, now := sets.New[names.Ref](), metav1.Now()
	for i, object := range objects {
		if object.GetResourceVersion() == "" {
			fresh.Insert(names.RefOf(object))
			object.SetCreationTimestamp(now)
			object.SetResourceVersion(strconv.FormatInt(math.MaxInt64-maxObjects+int64(i), 10))
		}
	}
	return fresh
}

// locate sets an object's namespace as kubectl would.
func (d *dryRun) locate(object *unstructured.Unstructured) error {
	kind := object.GroupVersionKind()
	if object.GetName() == "" {
		return fmt.Errorf("a %s has no metadata.name: set it to a string", kind.Kind)
	}
	namespaced, err := d.api.IsObjectNamespaced(object)
	if meta.IsNoMatchError(err) {
		var defined bool
		if namespaced, defined = d.newKinds[kind.GroupKind()]; !defined {
			return fmt.Errorf("the hub has no kind %s in %s: check the kind and apiVersion, or add its CRD", kind.Kind, kind.GroupVersion())
		}
	} else if err != nil {
		return err
	}
	switch own := object.GetNamespace(); {
	case !namespaced:
		object.SetNamespace("")
	case own == "":
		object.SetNamespace(d.namespace)
	case d.chosen && own != d.namespace:
		return fmt.Errorf("%s is not in the namespace %s: leave out -n", names.RefOf(object), d.namespace)
	}
	return nil
}

func (d *dryRun) one(ctx context.Context, wanted *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	live := &unstructured.Unstructured{}
	live.SetGroupVersionKind(wanted.GroupVersionKind())
	switch err := d.api.Get(ctx, client.ObjectKeyFromObject(wanted), live); {
	case meta.IsNoMatchError(err):
		return unchecked(wanted), nil
	case apierrors.IsNotFound(err):
		return d.create(ctx, wanted)
	case err != nil:
		return nil, err
	}
	if d.fieldManager != "" {
		answer := wanted.DeepCopy()
		err := d.api.Apply(ctx, client.ApplyConfigurationFromUnstructured(answer), client.DryRunAll, client.ForceOwnership, client.FieldOwner(d.fieldManager))
		return answer, err
	}
	patch, err := threeWay(wanted, live)
	if err != nil {
		return nil, err
	}
	return live, d.api.Patch(ctx, live, patch, client.DryRunAll, client.FieldOwner(clientSideManager), client.FieldValidation(metav1.FieldValidationStrict))
}

const clientSideManager = "kubectl-client-side-apply"

func (d *dryRun) create(ctx context.Context, wanted *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	try := func(object *unstructured.Unstructured) (*unstructured.Unstructured, error) {
		object.SetResourceVersion("")
		err := d.api.Create(ctx, object, client.DryRunAll, client.FieldOwner(clientSideManager), client.FieldValidation(metav1.FieldValidationStrict))
		object.SetResourceVersion("")
		return object, err
	}
	answer, err := try(wanted.DeepCopy())
	if !apierrors.IsNotFound(err) || !d.newNamespaces.Has(wanted.GetNamespace()) {
		return answer, err
	}
	// The object's Namespace does not exist yet, so the dry run uses the default namespace.
	standIn := wanted.DeepCopy()
	command.MoveTo(standIn, metav1.NamespaceDefault)
	if answer, err = try(standIn); apierrors.IsForbidden(err) && !refusedByRule(err) || apierrors.IsAlreadyExists(err) {
		return unchecked(wanted), nil
	}
	command.MoveTo(answer, wanted.GetNamespace())
	return answer, err
}

// refusedByRule reports whether an admission policy refused the object itself, as opposed to a lack of rights or quota in the default
// namespace.
func refusedByRule(err error) bool {
	answer, ok := errors.AsType[*apierrors.StatusError](err)
	return ok && answer.ErrStatus.Details != nil && slices.ContainsFunc(answer.ErrStatus.Details.Causes, func(c metav1.StatusCause) bool { return c.Type == "" })
}

// unchecked is an object as it was written, for when the hub cannot be asked about it.
func unchecked(wanted *unstructured.Unstructured) *unstructured.Unstructured {
	object := wanted.DeepCopy()
	object.SetUID(uuid.NewUUID())
	object.SetResourceVersion("")
	return object
}

// threeWay is the patch of kubectl's client-side apply, which removes what the last applied file had and this one lacks.
func threeWay(wanted, live *unstructured.Unstructured) (client.Patch, error) {
	after, afterErr := kubectlutil.GetModifiedConfiguration(wanted.DeepCopy(), true, unstructured.UnstructuredJSONScheme)
	current, currentErr := json.Marshal(live.Object)
	if err := errors.Join(afterErr, currentErr); err != nil {
		return nil, err
	}
	before := []byte(live.GetAnnotations()[corev1.LastAppliedConfigAnnotation])

	typed, unknown := scheme.Scheme.New(wanted.GroupVersionKind())
	if unknown != nil {
		patch, err := jsonmergepatch.CreateThreeWayJSONMergePatch(before, after, current)
		return client.RawPatch(types.MergePatchType, patch), err
	}
	layout, err := strategicpatch.NewPatchMetaFromStruct(typed)
	if err != nil {
		return nil, err
	}
	patch, err := strategicpatch.CreateThreeWayMergePatch(before, after, current, layout, true)
	return client.RawPatch(types.StrategicMergePatchType, patch), err
}
