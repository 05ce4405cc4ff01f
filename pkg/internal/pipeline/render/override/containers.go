package override

import (
	"errors"
	"regexp"
	"slices"
	"strings"

	policyv1alpha1 "github.com/karmada-io/api/policy/v1alpha1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/navarch-io/navarch/pkg/internal/interpreter"
)

var (
	validTag    = regexp.MustCompile(`^\w[\w.-]{0,127}$`)
	validDigest = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9]*([-_+.][A-Za-z][A-Za-z0-9]*)*:[0-9a-fA-F]{32,}$`)
)

// containers returns the object's own containers and init containers: a Pod's, or those of its Pod templates at any depth.
func containers(object *unstructured.Unstructured) (found []map[string]any) {
	// A Pod spec counts only under a key such as template, because the objects of policy engines have patterns that look like Pods.
	var search func(node any, isTemplate bool)
	search = func(node any, isTemplate bool) {
		switch node := node.(type) {
		case []any:
			for _, item := range node {
				search(item, false)
			}
		case map[string]any:
			if spec, _ := node["spec"].(map[string]any); isTemplate && spec["containers"] != nil {
				regular, _ := spec["containers"].([]any)
				initial, _ := spec["initContainers"].([]any)
				for _, item := range slices.Concat(initial, regular) {
					if container, ok := item.(map[string]any); ok {
						found = append(found, container)
					}
				}
				return
			}
			for key, field := range node {
				search(field, key == "template" || strings.HasSuffix(key, "Template"))
			}
		}
	}
	search(object.Object, object.GroupVersionKind().GroupKind() == interpreter.Pod)
	return found
}

// words changes the command or the args of the containers that have the overrider's name.
func words(manifest *unstructured.Unstructured, key string, o policyv1alpha1.CommandArgsOverrider) error {
	if o.Operator != add && o.Operator != remove {
		return errors.New("the operator must be add or remove")
	}
	for _, container := range containers(manifest) {
		if container["name"] != o.ContainerName {
			continue
		}
		list, _ := container[key].([]any)
		for _, word := range o.Value {
			if o.Operator == add {
				list = append(list, word)
			} else {
				list = slices.DeleteFunc(list, func(item any) bool { return item == word })
			}
		}
		container[key] = list
		if len(list) == 0 {
			delete(container, key)
		}
	}
	return nil
}

func images(manifest *unstructured.Unstructured, o policyv1alpha1.ImageOverrider) error {
	if o.Predicate != nil {
		return editString(manifest, o.Predicate.Path, func(image string) (string, error) { return editImage(image, o) })
	}
	for _, container := range containers(manifest) {
		if image, _ := container["image"].(string); image != "" {
			edited, err := editImage(image, o)
			if err != nil {
				return err
			}
			container["image"] = edited
		}
	}
	return nil
}

// image is [registry/]repository[:tag][@digest]. Nothing is assumed for a part that is left out.
type image struct{ registry, repository, tag, digest string }

func parseImage(text string) (i image) {
	text, i.digest, _ = strings.Cut(text, "@")
	if colon := strings.LastIndex(text, ":"); colon > strings.LastIndex(text, "/") {
		text, i.tag = text[:colon], text[colon+1:]
	}
	i.repository = text
	if first, rest, ok := strings.Cut(text, "/"); ok && (strings.ContainsAny(first, ".:") || first == "localhost") {
		i.registry, i.repository = first, rest
	}
	return i
}

func (i image) String() string {
	text := i.repository
	if i.registry != "" {
		text = strings.TrimSuffix(i.registry, "/") + "/" + text
	}
	if i.tag != "" {
		text += ":" + i.tag
	}
	if i.digest != "" {
		text += "@" + i.digest
	}
	return text
}

func editImage(text string, o policyv1alpha1.ImageOverrider) (string, error) {
	edit := func(component string) string {
		switch o.Operator {
		case add:
			return component + o.Value
		case replace:
			return o.Value
		}
		return ""
	}
	i := parseImage(text)
	switch {
	case o.Component == policyv1alpha1.Registry:
		i.registry = edit(i.registry)
	case o.Component == policyv1alpha1.Repository:
		i.repository = edit(i.repository)
	case o.Operator == remove:
		i.tag, i.digest = "", ""
	case i.tag == "":
		i.retag(edit(i.digest))
	default:
		i.retag(edit(i.tag))
	}
	if i.repository == "" {
		return "", errors.New("the image is left with no repository: use replace with a value")
	}
	return i.String(), nil
}

// retag takes a tag, a digest or tag@digest, and ignores anything else.
func (i *image) retag(value string) {
	switch tag, digest, _ := strings.Cut(value, "@"); {
	case validDigest.MatchString(value):
		i.tag, i.digest = "", value
	case validTag.MatchString(value) && value != i.tag:
		// A digest wins over a tag, so keeping the old digest would keep the old image running.
		i.tag, i.digest = value, ""
	case validTag.MatchString(tag) && validDigest.MatchString(digest):
		i.tag, i.digest = tag, digest
	}
}
