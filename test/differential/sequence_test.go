//go:build differential

package differential

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"strings"

	jsonpatch "github.com/evanphx/json-patch/v5"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"
)

// fields has the values that each field may take, by JSON pointer.
type fields map[string][]json.RawMessage

// kind is an entry of testdata/kinds.yaml.
type kind struct {
	Base          unstructured.Unstructured `json:"base"`
	Fields        fields                    `json:"fields"`
	Pod           string                    `json:"pod"`
	Weight        int                       `json:"weight"`
	ClusterScoped bool                      `json:"clusterScoped"`
}

// readKinds returns each kind with all its fields, as many times as its weight.
func readKinds() (kinds []kind) {
	content, err := os.ReadFile("testdata/kinds.yaml")
	Expect(err).NotTo(HaveOccurred())
	var file struct {
		Common fields `json:"common"`
		Pod    fields `json:"pod"`
		Kinds  []kind `json:"kinds"`
	}
	Expect(yaml.UnmarshalStrict(content, &file)).To(Succeed())
	for _, k := range file.Kinds {
		maps.Copy(k.Fields, file.Common)
		if k.Pod != "" {
			for pointer, values := range file.Pod {
				k.Fields[k.Pod+pointer] = values
			}
		}
		kinds = append(kinds, slices.Repeat([]kind{k}, cmp.Or(k.Weight, 1))...)
	}
	return kinds
}

// The ways in which a sequence is applied.
const (
	clientSide = "--server-side=false"
	serverSide = "--server-side=true"
)

// A sequence is the life of one object. The seed and its number decide all of it, so it can be run again alone.
type sequence struct {
	kind
	name, member, way string
	nodePort          int
	random            *rand.Rand

	// applied has the fields of the last manifest that the control cluster took. It is nil while the object does not exist.
	applied, proposed map[string]json.RawMessage
	history           []string
	// onHub is what the hub had at the last comparison.
	onHub content
}

func newSequence(kinds []kind, seed uint64, number int) *sequence {
	s := &sequence{
		kind: kinds[number%len(kinds)], name: fmt.Sprint("sequence-", number), random: rand.New(rand.NewPCG(seed, uint64(number))),
		// Kubernetes allocates the lowest node ports last.
		nodePort: 30000 + number%83,
	}
	s.member, s.way = memberNames[s.random.IntN(len(memberNames))], []string{clientSide, serverSide}[s.random.IntN(2)]
	return s
}

// propose draws the next manifest. It differs from the last one, because the hub does not pass on an apply that changes nothing.
func (s *sequence) propose() {
	s.draw()
	for s.applied != nil && maps.EqualFunc(s.applied, s.proposed, slices.Equal) {
		s.draw()
	}
}

// draw sets, changes or removes a few fields.
func (s *sequence) draw() {
	pointers := slices.Sorted(maps.Keys(s.Fields))
	s.proposed = map[string]json.RawMessage{}
	maps.Copy(s.proposed, s.applied)
	changes := 1 + s.random.IntN(1+len(pointers)/8)
	if s.applied == nil {
		changes = s.random.IntN(len(pointers))
	}
	for range changes {
		// A field that is set already is drawn more often, because a change of its value has more ways to go wrong.
		from := append(slices.Repeat(slices.Sorted(maps.Keys(s.applied)), 2), pointers...)
		pointer := from[s.random.IntN(len(from))]
		if values := s.Fields[pointer]; s.proposed[pointer] == nil || s.random.IntN(3) > 0 {
			s.proposed[pointer] = values[s.random.IntN(len(values))]
		} else {
			delete(s.proposed, pointer)
		}
	}
}

// proposeUnrelatedEdit changes only an annotation. It must change nothing else in the member.
func (s *sequence) proposeUnrelatedEdit() {
	s.proposed = map[string]json.RawMessage{"/metadata/annotations/example.com~1last": json.RawMessage(`"true"`)}
	maps.Copy(s.proposed, s.applied)
}

// accept records that the control cluster has taken the proposed manifest.
func (s *sequence) accept() {
	var edits []string
	for pointer, value := range s.proposed {
		if string(value) != string(s.applied[pointer]) {
			edits = append(edits, fmt.Sprintf("set %s to %s", pointer, value))
		}
	}
	for pointer := range s.applied {
		if s.proposed[pointer] == nil {
			edits = append(edits, "remove "+pointer)
		}
	}
	slices.Sort(edits)
	s.applied, s.history = s.proposed, append(s.history, "apply: "+strings.Join(edits, "; "))
}

// object is the base, with the sequence's name.
func (s *sequence) object() *unstructured.Unstructured {
	object := s.Base.DeepCopy()
	object.SetName(s.name)
	object.SetLabels(map[string]string{memberLabel: s.member})
	// When an apply removes its last annotation, Kubernetes also removes those that admission added. This one always stays.
	object.SetAnnotations(map[string]string{"example.com/owner": "shop"})
	if !s.ClusterScoped {
		object.SetNamespace(namespace)
	}
	return object
}

// manifest is the proposed object, as JSON.
func (s *sequence) manifest() string {
	var operations []string
	for _, pointer := range slices.Sorted(maps.Keys(s.proposed)) {
		operations = append(operations, fmt.Sprintf(`{"op":"add","path":%q,"value":%s}`, pointer, s.proposed[pointer]))
	}
	patch, err := jsonpatch.DecodePatch([]byte("[" + strings.Join(operations, ",") + "]"))
	Expect(err).NotTo(HaveOccurred())
	base, err := s.object().MarshalJSON()
	Expect(err).NotTo(HaveOccurred())
	manifest, err := patch.ApplyWithOptions(base, &jsonpatch.ApplyOptions{EnsurePathExistsOnAdd: true})
	Expect(err).NotTo(HaveOccurred())
	return strings.NewReplacer("NAME", s.name, ":30000", fmt.Sprint(":", s.nodePort)).Replace(string(manifest))
}

func (s *sequence) String() string {
	return fmt.Sprintf("%s %s, in %s, with %s\n    %s", s.Base.GetKind(), s.name, s.member, s.way, strings.Join(s.history, "\n    "))
}
