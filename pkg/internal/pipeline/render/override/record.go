package override

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"slices"
	"strings"

	policyv1alpha1 "github.com/karmada-io/api/policy/v1alpha1"
)

// The annotations of a Work that list the rules applied to it. Karmada's Go module does not declare them.
const (
	AppliedAnnotation        = "policy.karmada.io/applied-overrides"
	AppliedClusterAnnotation = "policy.karmada.io/applied-cluster-overrides"
)

// maxRecordBytes keeps the two lists well within the 256 KiB that an object's annotations may take.
const maxRecordBytes = 48 << 10

// Records returns the value of each of the two annotations, which is empty if no rule of that kind applies.
func Records(rules []Rule) (namespaced, clusterWide string) {
	of := func(clusterWide bool) []Rule {
		return slices.DeleteFunc(slices.Clone(rules), func(r Rule) bool { return (r.Policy.Namespace == "") != clusterWide })
	}
	return record(of(false)), record(of(true))
}

func record(rules []Rule) string {
	if len(rules) == 0 {
		return ""
	}
	type entry struct {
		PolicyName string                    `json:"policyName"`
		Overriders policyv1alpha1.Overriders `json:"overriders"`
	}
	entries := make([]entry, len(rules))
	for i, rule := range rules {
		entries[i] = entry{rule.Policy.Name, rule.Overriders}
	}
	slices.SortStableFunc(entries, func(a, b entry) int { return strings.Compare(a.PolicyName, b.PolicyName) })
	// This cannot fail: the values are JSON that an API server has stored, or that Apply has accepted.
	encoded, _ := json.Marshal(entries)
	if len(encoded) > maxRecordBytes {
		for i := range entries {
			entries[i].Overriders = policyv1alpha1.Overriders{}
		}
		encoded, _ = json.Marshal(entries)
	}
	return string(encoded)
}

// Hash identifies some rules and their order. It is empty for none.
func Hash(rules []Rule) string {
	if len(rules) == 0 {
		return ""
	}
	hash := sha256.New()
	encoder := json.NewEncoder(hash)
	for _, rule := range rules {
		// The index is left out, because it changes when a rule for another member is added.
		_ = encoder.Encode([]any{rule.Policy, rule.Overriders})
	}
	return hex.EncodeToString(hash.Sum(nil)[:10])
}
