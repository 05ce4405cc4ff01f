package interpret

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	workv1alpha2 "github.com/karmada-io/api/work/v1alpha2"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/navarch-io/navarch/pkg/internal/interpreter"
	"github.com/navarch-io/navarch/pkg/internal/interpreter/registry"
	"github.com/navarch-io/navarch/pkg/internal/kube/manifest"
)

// input is what the files hold.
type input struct {
	sources registry.Sources
	cases   []trial
}

// trial is one object, and what else the flags give for it.
type trial struct {
	rule interpreter.Rule
	// desired and observed are the same unless both were given.
	desired, observed *unstructured.Unstructured
	replicas          *int32
	// items is nil with no status file.
	items []workv1alpha2.AggregatedStatusItem
}

func (o options) read(stdin io.Reader) (in input, err error) {
	paths := slices.Concat(o.files, []string{o.desiredFile, o.observedFile, o.statusFile})
	if i := slices.Index(paths, "-"); i >= 0 && slices.Contains(paths[i+1:], "-") {
		return in, errors.New("only one file can be standard input")
	}
	var objects []*unstructured.Unstructured
	seen := map[[2]string]bool{}
	for _, path := range o.files {
		read, err := readFile(path, stdin, manifest.Read)
		if err != nil {
			return in, err
		}
		if len(read) == 0 {
			return in, fmt.Errorf("%s has no objects", path)
		}
		in.sources, err = in.sources.With(read...)
		if err != nil {
			return in, fmt.Errorf("%s: %w", path, err)
		}
		for _, object := range read {
			key := [2]string{object.GetKind(), object.GetName()}
			if !registry.IsSource(object) {
				objects = append(objects, object)
			} else if seen[key] {
				return in, fmt.Errorf("%s: the %s %q is given twice: keep one", path, key[0], key[1])
			}
			seen[key] = true
		}
	}

	base := trial{replicas: o.replicas}
	var desiredErr, observedErr error
	base.desired, desiredErr = readOne(o.desiredFile, stdin)
	base.observed, observedErr = readOne(o.observedFile, stdin)
	if o.statusFile != "" {
		base.items, err = readFile(o.statusFile, stdin, readItems)
	}
	if err := errors.Join(desiredErr, observedErr, err); err != nil {
		return in, err
	}
	if base.desired == nil && base.observed == nil {
		for _, object := range objects {
			base.desired, base.observed = object, object
			in.cases = append(in.cases, base)
		}
		return in, nil
	}
	if len(objects) > 0 {
		return in, fmt.Errorf("-f has a %s, though --desired-file or --observed-file names the object: give objects in one way only", objects[0].GetKind())
	}
	base.desired, base.observed = cmp.Or(base.desired, base.observed), cmp.Or(base.observed, base.desired)
	if a, b := base.desired, base.observed; a.GroupVersionKind() != b.GroupVersionKind() {
		return in, fmt.Errorf("--desired-file has a %s %s and --observed-file a %s %s: give one kind", a.GetAPIVersion(), a.GetKind(), b.GetAPIVersion(), b.GetKind())
	}
	in.cases = []trial{base}
	return in, nil
}

func readFile[T any](path string, stdin io.Reader, decode func(io.Reader) ([]T, error)) ([]T, error) {
	if path != "-" {
		file, err := os.Open(path)
		if err != nil {
			return nil, err
		}
		defer file.Close()
		stdin = file
	}
	content, err := decode(stdin)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return content, nil
}

func readOne(path string, stdin io.Reader) (*unstructured.Unstructured, error) {
	if path == "" {
		return nil, nil
	}
	objects, err := readFile(path, stdin, manifest.Read)
	if err != nil {
		return nil, err
	}
	if len(objects) != 1 {
		return nil, fmt.Errorf("%s has %d objects: give one, or use -f", path, len(objects))
	}
	return objects[0], nil
}

// readItems takes documents that are each an entry, a list of entries, or a binding.
func readItems(file io.Reader) ([]workv1alpha2.AggregatedStatusItem, error) {
	documents, err := manifest.Values(file)
	if err != nil {
		return nil, err
	}
	if len(documents) == 0 {
		return nil, errors.New("it is empty: for no entries, write []")
	}
	items := []workv1alpha2.AggregatedStatusItem{}
	for _, document := range documents {
		entries, isList := document.([]any)
		if fields, _ := document.(map[string]any); fields["kind"] == workv1alpha2.ResourceKindResourceBinding || fields["kind"] == workv1alpha2.ResourceKindClusterResourceBinding {
			entries, _, _ = unstructured.NestedSlice(fields, "status", "aggregatedStatus")
		} else if !isList {
			entries = []any{document}
		}
		for _, entry := range entries {
			var item workv1alpha2.AggregatedStatusItem
			fields, _ := entry.(map[string]any)
			if fields["clusterName"] == nil {
				return nil, fmt.Errorf("entry %d has no clusterName: give a binding, or entries such as {clusterName: member1, applied: true, health: Healthy, status: {…}}", len(items)+1)
			}
			if err := runtime.DefaultUnstructuredConverter.FromUnstructuredWithValidation(fields, &item, true); err != nil {
				return nil, fmt.Errorf("entry %d: %w", len(items)+1, err)
			}
			items = append(items, item)
		}
	}
	return items, nil
}
