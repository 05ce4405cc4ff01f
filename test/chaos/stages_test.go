//go:build chaos

package chaos

import (
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// stages has, for each app with a RolloutPolicy, the members that go first, one to a stage. The others go last.
var stages = map[string][]string{
	"pinned-staged":   {"member1", "member3"},
	"weighted-staged": {"member4", "member2"},
}

func rolloutPolicies(namespace, deadline string) (policies []*unstructured.Unstructured) {
	for _, name := range slices.Sorted(maps.Keys(stages)) {
		var list []object
		for _, member := range stages[name] {
			list = append(list, object{"name": member, "clusters": object{"clusterNames": []string{member}}})
		}
		policies = append(policies, manifest("navarch.io/v1alpha1", "RolloutPolicy", namespace, name, object{"spec": object{
			"resourceSelectors": []object{app{name: name}.selector()}, "stages": list, "progressDeadline": deadline, "onFailure": "Rollback",
		}}))
	}
	return policies
}

// stageReached reports whether a member may be given some content: each earlier stage has run it and been healthy, or has had no member.
func (c *Checker) stageReached(r ref, given *fact) bool {
	past := c.past[r.in(hubName)]
	since := momentsSince(past, given.content)
	if len(since) == 0 {
		return true // Its template has been deleted since.
	}
	for _, earlier := range stages[r.name] {
		if earlier == r.cluster {
			break
		}
		passed := slices.ContainsFunc(since, func(m moment) bool {
			held := m.copies[earlier]
			return held == nil || held.life != given.life ||
				held.content == given.content && held.status.ObservedGeneration == held.generation && held.status.ReadyReplicas == held.replicas
		})
		// A member that the workload is leaving keeps its copy for a while, but is in no stage.
		if !passed && !slices.ContainsFunc(momentsSince(past, since[0].copies[earlier].content), func(m moment) bool {
			return !slices.Contains(m.named, earlier) || slices.Contains(m.drained, earlier) || slices.Contains(m.unjoined, earlier) ||
				styleOf(r.name) != pinned && slices.Contains(m.noExecute, earlier)
		}) {
			return false
		}
	}
	return true
}
