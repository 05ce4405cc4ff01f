// Package names derives the names of bindings, Works and execution namespaces.
package names

import (
	"crypto/sha256"
	"encoding/hex"
	"hash/fnv"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"
)

const executionPrefix = "karmada-es-"

// ExecutionNamespace is the hub namespace that holds a member's Works.
func ExecutionNamespace(cluster string) string { return executionPrefix + cluster }

// ClusterOf is the inverse of ExecutionNamespace.
func ClusterOf(namespace string) (cluster string, ok bool) {
	return strings.CutPrefix(namespace, executionPrefix)
}

// Binding lists the names that a template's binding may have, in order of preference.
// The last one is always valid, and is unique to the template.
func Binding(ref Ref) []string {
	return candidates(flatten(ref.Name+"-"+ref.Kind), ref)
}

// Work lists the names that a template's Works may have, in the same way.
func Work(ref Ref) []string {
	name := flatten(ref.Name)
	hashed := name + "-" + strings.ToLower(ref.Kind)
	if ref.Namespace != "" {
		hashed = ref.Namespace + "-" + hashed
	}
	return candidates(name+"-"+shortHash(hashed), ref)
}

func flatten(name string) string { return strings.ToLower(strings.ReplaceAll(name, ":", ".")) }

func shortHash(text string) string {
	hash := fnv.New32a()
	_, _ = hash.Write([]byte(text))
	digits := []byte(strconv.FormatUint(uint64(hash.Sum32()), 10))
	for i, digit := range digits {
		digits[i] = "456789bcdf"[digit-'0']
	}
	return string(digits)
}

func candidates(usual string, ref Ref) []string {
	if len(validation.IsDNS1123Subdomain(usual)) > 0 {
		return []string{unique(usual, ref)}
	}
	return []string{usual, unique(usual, ref)}
}

func unique(usual string, ref Ref) string {
	sum := sha256.Sum256([]byte(ref.Key()))
	suffix := hex.EncodeToString(sum[:8])
	stem := strings.Map(func(r rune) rune {
		if r >= 'a' && r <= 'z' || r >= '0' && r <= '9' {
			return r
		}
		return '-'
	}, usual)
	stem = stem[:min(len(stem), validation.DNS1123SubdomainMaxLength-len(suffix)-1)]
	return strings.TrimLeft(strings.TrimRight(stem, "-")+"-"+suffix, "-")
}
