package registry

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/interpreter"
	"github.com/navarch-io/navarch/pkg/internal/kube/dynamiccache"
)

// maxProjectedBytes bounds the scripts in a Member, which must also hold its policies and status within etcd's limit.
const maxProjectedBytes = 512 << 10

// inMembers are the operations that a member's controllers run.
var inMembers = []interpreter.Operation{interpreter.RetainFields, interpreter.ReflectStatus, interpreter.InterpretHealth, interpreter.InterpretPhase, interpreter.GetDependencies}

// OfMember returns the rules that the hub projects into a Member.
func OfMember(reader client.Reader, key client.ObjectKey) *Registry {
	return &Registry{read: func(ctx context.Context) (Sources, error) {
		var member v1alpha1.Member
		err := reader.Get(ctx, key, &member, client.UnsafeDisableDeepCopy)
		if apierrors.IsNotFound(err) {
			err = dynamiccache.ErrNotSynced
		}
		if err != nil {
			return Sources{}, fmt.Errorf("the hub's interpreter rules for the member: %w", err)
		}
		return Projected(member.Spec.Rules), nil
	}}
}

// Projected is the reverse of ForMembers.
func Projected(rules []v1alpha1.MemberRule) (sources Sources) {
	for _, rule := range rules {
		kind := schema.FromAPIVersionAndKind(rule.APIVersion, rule.Kind)
		sources.setShape(kind, interpreter.Definition{SpecReplicasPath: rule.ReplicasPath})
		for _, s := range rule.Scripts {
			sources.addScript(kind, datedScript{Script: interpreter.Script{Operation: interpreter.Operation(s.Function), Origin: s.Customization, Source: s.Lua, Unusable: s.Unusable}})
		}
	}
	return sources
}

// ForMembers returns the parts of the rules that a member's controllers need, by kind. It leaves out the bundled rules, which they have.
func (s Sources) ForMembers() []v1alpha1.MemberRule {
	rules := map[schema.GroupVersionKind]v1alpha1.MemberRule{}
	for kind, shape := range s.shapes {
		if path := shape.SpecReplicasPath; path != "" && path != ".spec.replicas" {
			rules[kind] = v1alpha1.MemberRule{ReplicasPath: path}
		}
	}
	type targeted struct {
		datedScript
		kind schema.GroupVersionKind
	}
	var scripts []targeted
	for _, kind := range s.customized() {
		for _, script := range s.effectiveScripts(kind) {
			if slices.Contains(inMembers, script.Operation) {
				scripts = append(scripts, targeted{script, kind})
			}
		}
	}
	// The oldest come first, so that a new customization cannot displace one that already works.
	slices.SortFunc(scripts, func(a, b targeted) int { return cmp.Or(a.created.Compare(b.created), byName(a.Script, b.Script)) })
	room := maxProjectedBytes
	for _, script := range scripts {
		sent := v1alpha1.MemberScript{Function: string(script.Operation), Customization: script.Origin}
		if encoded, _ := json.Marshal(script.Source); len(encoded) <= room {
			sent.Lua, room = script.Source, room-len(encoded)
		} else {
			sent.Unusable = fmt.Sprintf("the Retain, ReflectStatus, InterpretHealth, InterpretPhase and GetDependencies scripts of all customizations may have %d KiB together, and this one does not fit: shorten or delete some", maxProjectedBytes>>10)
		}
		rule := rules[script.kind]
		rule.Scripts = append(rule.Scripts, sent)
		rules[script.kind] = rule
	}

	var list []v1alpha1.MemberRule
	for _, kind := range slices.SortedFunc(maps.Keys(rules), func(a, b schema.GroupVersionKind) int { return cmp.Compare(a.String(), b.String()) }) {
		rule := rules[kind]
		rule.APIVersion, rule.Kind = kind.ToAPIVersionAndKind()
		list = append(list, rule)
	}
	return list
}
