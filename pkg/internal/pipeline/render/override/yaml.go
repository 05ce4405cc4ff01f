package override

import (
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	policyv1alpha1 "github.com/karmada-io/api/policy/v1alpha1"
	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/util/json"
)

// maxExpandedNodes bounds what aliases may grow a document to.
const maxExpandedNodes = 100_000

var errorLine = regexp.MustCompile(`^yaml: (line \d+)`)

// editYAML works on the syntax tree, which keeps comments, the order of keys and the way that scalars are written.
func editYAML(text string, operations []policyv1alpha1.YAMLPatchOperation) (string, error) {
	document, err := parseYAML(text)
	if err != nil {
		return "", err
	}
	for _, o := range operations {
		if err := patchYAML(document, operation{o.Operator, o.SubPath, o.Value.Raw}); err != nil {
			return "", fmt.Errorf("%s %s: %w", o.Operator, o.SubPath, err)
		}
	}
	walk(document, func(node *yaml.Node) {
		// The tag is cleared, or the encoder would write it into the text.
		if isMerge(node) {
			node.Tag = ""
		}
	})
	var out strings.Builder
	encoder := yaml.NewEncoder(&out)
	encoder.SetIndent(2)
	encoder.CompactSeqIndent()
	if errors.Join(encoder.Encode(document), encoder.Close()) != nil {
		return "", errors.New("the result cannot be written as YAML")
	}
	return out.String(), nil
}

func parseYAML(text string) (*yaml.Node, error) {
	decoder := yaml.NewDecoder(strings.NewReader(text))
	var document, next yaml.Node
	switch err := decoder.Decode(&document); {
	case errors.Is(err, io.EOF):
		return &yaml.Node{Kind: yaml.DocumentNode, Content: []*yaml.Node{{Kind: yaml.MappingNode}}}, nil
	case err != nil:
		// The rest of the parser's message may quote the text.
		if line := errorLine.FindStringSubmatch(err.Error()); line != nil {
			return nil, fmt.Errorf("the string is not YAML: see its %s", line[1])
		}
		return nil, errors.New("the string is not YAML")
	case !errors.Is(decoder.Decode(&next), io.EOF):
		return nil, errors.New("the string holds several YAML documents: give each a key of its own, or use plaintext")
	}
	return &document, nil
}

func patchYAML(document *yaml.Node, o operation) error {
	path, err := parsePointer(o.Path)
	if err != nil {
		return err
	}
	if shared(document.Content[0], path) {
		budget := maxExpandedNodes
		document.Content[0] = expand(document.Content[0], &budget)
		if budget < 0 {
			return fmt.Errorf("its aliases expand to more than %d nodes", maxExpandedNodes)
		}
	}
	parent := document.Content[0]
	for _, step := range path[:len(path)-1] {
		i := child(parent, step)
		if i < 0 {
			return o.failure()
		}
		parent = parent.Content[i]
	}
	var value any
	if len(o.Value) > 0 && json.Unmarshal(o.Value, &value) != nil {
		return errors.New("the value is not JSON")
	}
	last := path[len(path)-1]
	key, node := &yaml.Node{}, &yaml.Node{}
	if errors.Join(key.Encode(last), node.Encode(value)) != nil {
		return errors.New("the value cannot be written as YAML")
	}

	switch i := child(parent, last); {
	case o.Operator == add && parent.Kind == yaml.SequenceNode:
		i, ok := index(last, len(parent.Content)+1)
		if last == "-" {
			i, ok = len(parent.Content), true
		}
		if !ok {
			return o.failure()
		}
		parent.Content = slices.Insert(parent.Content, i, node)
	case o.Operator == add && parent.Kind == yaml.MappingNode && i < 0:
		parent.Content = append(parent.Content, key, node)
	case i < 0:
		return o.failure()
	case o.Operator == remove && parent.Kind == yaml.MappingNode:
		parent.Content = slices.Delete(parent.Content, i-1, i+1)
	case o.Operator == remove:
		parent.Content = slices.Delete(parent.Content, i, i+1)
	default:
		if old := parent.Content[i]; node.Kind == yaml.ScalarNode {
			node.HeadComment, node.LineComment, node.FootComment = old.HeadComment, old.LineComment, old.FootComment
		}
		parent.Content[i] = node
	}
	return nil
}

// child returns where in a node's content a step leads, or -1. Of keys that are repeated, readers take the last.
func child(node *yaml.Node, step string) int {
	if i, ok := index(step, len(node.Content)); ok && node.Kind == yaml.SequenceNode {
		return i
	}
	for i := len(node.Content) - 2; node.Kind == yaml.MappingNode && i >= 0; i -= 2 {
		if node.Content[i].Value == step {
			return i + 1
		}
	}
	return -1
}

// shared reports whether a path meets an anchor, an alias or a merge, in which case a change would also affect other paths.
func shared(node *yaml.Node, path pointer) (found bool) {
	for _, step := range path {
		if node.Anchor != "" || node.Kind == yaml.AliasNode || slices.ContainsFunc(node.Content, isMerge) {
			return true
		}
		i := child(node, step)
		if i < 0 {
			return false
		}
		node = node.Content[i]
	}
	walk(node, func(node *yaml.Node) { found = found || node.Anchor != "" })
	return found
}

func isMerge(key *yaml.Node) bool { return key.Tag == "!!merge" }

func walk(node *yaml.Node, visit func(*yaml.Node)) {
	visit(node)
	for _, item := range node.Content {
		walk(item, visit)
	}
}

// expand returns a copy with aliases and merges written out. It is cut short if budget falls below zero.
func expand(node *yaml.Node, budget *int) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		node = node.Alias
	}
	copied := *node
	copied.Anchor, copied.Content = "", nil
	var merged []*yaml.Node
	for i := 0; i < len(node.Content); i++ {
		if *budget--; *budget < 0 {
			return &copied
		}
		if node.Kind != yaml.MappingNode || i%2 == 1 || !isMerge(node.Content[i]) {
			copied.Content = append(copied.Content, expand(node.Content[i], budget))
			continue
		}
		i++
		if source := expand(node.Content[i], budget); source.Kind == yaml.SequenceNode {
			merged = append(merged, source.Content...)
		} else {
			merged = append(merged, source)
		}
	}
	if len(merged) == 0 {
		return &copied
	}
	has := map[string]bool{}
	for i := 0; i < len(copied.Content); i += 2 {
		has[copied.Content[i].Value] = true
	}
	for _, source := range merged {
		for i := 0; source.Kind == yaml.MappingNode && i+1 < len(source.Content) && *budget >= 0; i += 2 {
			if *budget--; !has[source.Content[i].Value] {
				has[source.Content[i].Value] = true
				copied.Content = append(copied.Content, source.Content[i], source.Content[i+1])
			}
		}
	}
	return &copied
}
