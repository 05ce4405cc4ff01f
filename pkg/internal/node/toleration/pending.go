package toleration

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"github.com/navarch-io/navarch/pkg/internal/hub/names"
)

// Blocking returns the taints that keep an unscheduled Pod off the Node where they are easiest to tolerate.
// It returns none if the Pod tolerates all taints of some Node that it may use, because then taints are not the problem.
func Blocking(pod *corev1.Pod, nodes []*corev1.Node) []corev1.Taint {
	affinity := nodeaffinity.GetRequiredNodeAffinity(pod)
	var easiest []corev1.Taint
	for _, node := range nodes {
		if matches, _ := affinity.Match(node); !matches {
			continue
		}
		var untolerated []corev1.Taint
		for _, taint := range node.Spec.Taints {
			if taint.Effect != corev1.TaintEffectPreferNoSchedule && !Any(pod.Spec.Tolerations, taint) {
				untolerated = append(untolerated, corev1.Taint{Key: taint.Key, Value: taint.Value, Effect: taint.Effect})
			}
		}
		if len(untolerated) == 0 {
			return nil
		}
		slices.SortFunc(untolerated, func(a, b corev1.Taint) int { return strings.Compare(a.ToString(), b.ToString()) })
		if easiest == nil || easierToFix(untolerated, easiest) {
			easiest = untolerated
		}
	}
	return easiest
}

func easierToFix(a, b []corev1.Taint) bool {
	broken := func(taints []corev1.Taint) (count int) {
		for _, taint := range taints {
			if marksFailure(taint) {
				count++
			}
		}
		return count
	}
	return cmp.Or(cmp.Compare(broken(a), broken(b)), cmp.Compare(len(a), len(b)), cmp.Compare(formatTaints(a), formatTaints(b))) < 0
}

// marksFailure reports whether a taint marks a Node that is down, where a toleration would not help.
func marksFailure(taint corev1.Taint) bool {
	return taint.Key == corev1.TaintNodeUnreachable || taint.Key == corev1.TaintNodeOutOfService || taint.Key == "node.cloudprovider.kubernetes.io/shutdown"
}

func formatTaints(taints []corev1.Taint) string {
	texts := make([]string, len(taints))
	for i, taint := range taints {
		texts[i] = taint.ToString()
	}
	return strings.Join(texts, ", ")
}

// Advice names the taints that keep a workload's Pods Pending, and the policy that would fix that.
func Advice(live *unstructured.Unstructured, taints []corev1.Taint) string {
	workload := names.RefOf(live)
	problem := "Pods are Pending on the taint " + formatTaints(taints)
	if slices.ContainsFunc(taints, marksFailure) {
		return problem + ": the Nodes are down, and no toleration would help"
	}
	if templatesTolerate(live, taints) {
		return problem + ", which its template tolerates by now: if they stay, delete them"
	}
	remedy := "; to fix this, create a TolerationPolicy"
	if isImmutable(live) {
		remedy = "; the Job must be created again, under a TolerationPolicy"
	}
	var sets, others []string
	for _, taint := range taints {
		if set := setOf(taint); set != "" {
			sets = append(sets, set)
		} else {
			others = append(others, fmt.Sprintf("{key: %s, operator: Exists, effect: %s}", taint.Key, taint.Effect))
		}
	}
	spec := fmt.Sprintf("resourceSelectors: [{apiVersion: %s, kind: %s, namespace: %q, name: %q}]", live.GetAPIVersion(), workload.Kind, workload.Namespace, workload.Name)
	if len(sets) > 0 {
		spec += ", wellKnown: [" + strings.Join(distinct(sets), ", ") + "]"
	}
	if len(others) > 0 {
		spec += ", tolerations: [" + strings.Join(others, ", ") + "]"
	}
	// Without "when", the policy would also replace the Pods in the members that do not have the taint.
	return problem + remedy + " with spec: {" + spec + ", when: TaintPresent}"
}

func templatesTolerate(live *unstructured.Unstructured, taints []corev1.Taint) bool {
	specs := podSpecs(live)
	for _, spec := range specs {
		list := tolerationsOf(spec)
		if slices.ContainsFunc(taints, func(taint corev1.Taint) bool { return !Any(list.parsed, taint) }) {
			return false
		}
	}
	return len(specs) > 0
}

func setOf(taint corev1.Taint) string {
	for set, keys := range wellKnown {
		if taint.Effect == corev1.TaintEffectNoSchedule && slices.Contains(keys, taint.Key) {
			return string(set)
		}
	}
	return ""
}
