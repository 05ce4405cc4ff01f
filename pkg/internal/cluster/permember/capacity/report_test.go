package capacity

import (
	"cmp"
	"fmt"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/cluster/member"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/place/estimator"
)

var _ = Describe("The rate of reports", func() {
	// rounds counts those of some minutes, with change called before each tick.
	rounds := func(minutes int, change func(*throttle)) (count int) {
		p, now := newThrottle(10*time.Second), time.Now()
		for range time.Duration(minutes) * time.Minute / debounce {
			change(p)
			now = now.Add(debounce)
			if due, _ := p.due(now); due {
				count++
			}
		}
		return count
	}

	It("is one a period while Pods churn, after a short burst", func() {
		Expect(rounds(10, func(p *throttle) { p.changed.Store(true) })).To(BeNumerically("~", 60+burst, 1))
	})

	It("is one a second while Nodes flap", func() {
		Expect(rounds(1, func(p *throttle) { p.urgent.Store(true) })).To(BeNumerically("~", 60+burst, 1))
	})

	It("follows at once a change that comes after a quiet time", func() {
		p, now := newThrottle(10*time.Second), time.Now()
		p.due(now)
		quiet, _ := p.due(now.Add(debounce))
		p.changed.Store(true)
		changed, _ := p.due(now.Add(2 * debounce))
		Expect([]bool{quiet, changed}).To(HaveExactElements(false, true))
	})
})

var _ = Describe("A share of four", func() {
	now := time.Now()
	pods := map[rune]*member.Pod{
		'R': {Node: "n1"},
		'O': {Node: "n1", PodShape: &member.PodShape{Revision: "old"}},
		'T': {Node: "n1", Terminating: true},
		'w': {},
		'u': {Refusal: &member.Refusal{Since: now.Add(-time.Minute), Message: "lately"}},
		'U': {Refusal: &member.Refusal{Since: now.Add(-time.Hour), Message: "no port"}},
	}
	const notStuck = -1

	DescribeTable("with Pods that are Running, Old, Terminating, waiting, unschedulable or long Unschedulable",
		func(states string, spare, scheduled, created, keep int) {
			t := &tally{binding: v1alpha1.StuckWorkload{Name: "web"}, share: 4, spare: int32(spare)}
			for _, state := range states {
				pod := *pods[state]
				pod.PodShape = cmp.Or(pod.PodShape, &member.PodShape{})
				t.add(&pod, now.Add(-DefaultStuckAfter))
			}
			var summary v1alpha1.Capacity
			report{tallies: []*tally{t}}.addTo(&summary)

			counted, _ := estimator.Pack(map[estimator.Key]estimator.Count{estimator.KeyOf("", "web", ""): {Scheduled: int32(scheduled), Created: int32(created)}})
			want := v1alpha1.Capacity{Counted: counted}
			if keep != notStuck {
				want.Stuck = []v1alpha1.StuckWorkload{{Name: "web", Keep: int32(keep), Cause: "no port"}}
			}
			Expect(summary).To(Equal(want))
		},
		Entry("reports nothing before the first", "", 0, 0, 0, notStuck),
		Entry("counts those that stay", "RRTwu", 0, 2, 4, notStuck),
		Entry("counts no more than the share", "RRRRR", 0, 4, 4, notStuck),
		Entry("counts what a Job has done", "R", 3, 4, 4, notStuck),
		Entry("gives up the stuck ones, and their reservation", "RuUU", 0, 3, 4, 2),
		Entry("and those that wait behind them", "RU", 0, 4, 4, 1),
		Entry("is not stuck for a rollout's extra Pod", "RRRRU", 0, 4, 4, notStuck),
		Entry("nor in a rollout that has taken old Pods down", "OOOUU", 0, 4, 4, notStuck),
	)

	DescribeTable("of a StatefulSet gives up only its highest ordinals",
		func(states string, keep ...int32) {
			t, shape := &tally{share: 4}, &member.PodShape{Owner: &metav1.OwnerReference{Kind: "StatefulSet"}}
			for i, state := range states {
				pod := *pods[state]
				pod.Name, pod.PodShape = fmt.Sprint("web-", i), shape
				t.add(&pod, now.Add(-DefaultStuckAfter))
			}
			var summary v1alpha1.Capacity
			report{tallies: []*tally{t}}.addTo(&summary)
			Expect(summary.Stuck).To(HaveLen(len(keep)))
			for i := range keep {
				Expect(summary.Stuck[i].Keep).To(Equal(keep[i]))
			}
		},
		Entry(nil, "RURR"),
		Entry(nil, "RURU", int32(3)),
		Entry(nil, "UU", int32(0)),
	)

	DescribeTable("that was cut to two is remembered",
		func(share int, revision string, ago time.Duration, nodes int, want bool) {
			old := v1alpha1.StuckWorkload{ID: "id", Keep: 2, Revision: "a", MovedAt: new(metav1.NewTime(now.Add(-ago)))}
			r := report{tallies: []*tally{{binding: v1alpha1.StuckWorkload{ID: "id", Revision: revision}, share: int32(share)}}}
			summary := &v1alpha1.Capacity{Omitted: v1alpha1.Omissions{Nodes: int32(nodes)}}
			r.keepMoved(summary, &v1alpha1.Capacity{Stuck: []v1alpha1.StuckWorkload{old}}, now)
			reported := len(summary.Stuck) == 1
			Expect(reported).To(Equal(want))
		},
		Entry("for a while", 2, "a", time.Minute, 0, true),
		Entry("but not for ever", 2, "a", keepMovedFor, 0, false),
		Entry("nor if its Pods found Nodes", 4, "a", time.Minute, 0, false),
		Entry("nor once it is edited", 2, "b", time.Minute, 0, false),
		Entry("nor once a Node is added", 2, "a", time.Minute, 1, false),
	)
})

var _ = Describe("The summary", func() {
	quota := func(namespace, name, content string) *corev1.ResourceQuota {
		made := &corev1.ResourceQuota{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}}
		Expect(yaml.Unmarshal([]byte(content), made)).To(Succeed())
		return made
	}

	It("has what quotas leave for Pods", func() {
		listed, _ := summarizeQuotas([]*corev1.ResourceQuota{
			quota("shop", "storage", "spec: {hard: {requests.storage: 1Gi, secrets: 3}}"),
			quota("shop", "team", "{spec: {scopes: [NotBestEffort], hard: {requests.cpu: 2, pods: 1, requests.nvidia.com/gpu: 2}}, status: {used: {requests.cpu: 500m, pods: 3}}}"),
		})
		Expect(yaml.Marshal(listed)).To(MatchYAML(`[{namespace: shop, name: team, scopes: [{scopeName: NotBestEffort, operator: Exists}],
  free: {requests.cpu: 1500m, pods: "0", requests.nvidia.com/gpu: "2"}}]`))
	})

	It("lists all of a namespace's quotas or none", func() {
		var quotas []*corev1.ResourceQuota
		for i := range 4000 {
			quotas = append(quotas, quota(fmt.Sprintf("n%04d", i/3), fmt.Sprint(i), "spec: {hard: {pods: 1}}"))
		}
		listed, omitted := summarizeQuotas(quotas[:260])
		Expect(listed).To(HaveLen(255))
		Expect(omitted).To(HaveExactElements("n0085", "n0086"))
		_, omitted = summarizeQuotas(quotas)
		Expect(omitted).To(HaveExactElements("*"))
	})

	It("groups waiting Pods by size", func() {
		var pods []*member.Pod
		for _, cpu := range []string{"2", "1", "1000m"} {
			pods = append(pods, &member.Pod{PodShape: &member.PodShape{Requests: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse(cpu)}}})
		}
		Expect(yaml.Marshal(summarizeWaiting(pods))).To(MatchYAML(`[{count: 2, requests: {cpu: "1"}}, {count: 1, requests: {cpu: "2"}}]`))
	})
})
