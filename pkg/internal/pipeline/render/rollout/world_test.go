package rollout_test

import (
	"encoding/json"
	"fmt"
	"time"

	. "github.com/onsi/gomega"
	"sigs.k8s.io/yaml"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/render/rollout"
)

// world is a fleet in which a member is healthy unless it is told otherwise.
type world struct {
	g      Gomega
	status rollout.Status
	facts  rollout.Facts
	// content has what each revision gives every member.
	content map[int64]string
	sights  map[string]rollout.MemberHealth
	blocked map[string]string
	idle    map[string]bool
	wake    time.Time
}

// broken is content with which no member becomes healthy.
const broken = "broken"

// newWorld has some members at their first revision.
func newWorld(g Gomega, spec string, members ...string) *world {
	w := &world{g: g, content: map[int64]string{}, sights: map[string]rollout.MemberHealth{}, blocked: map[string]string{}, idle: map[string]bool{}}
	w.facts = rollout.Facts{
		Rules: &v1alpha1.RolloutSpec{}, Now: time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC), Targets: map[string]rollout.Target{}, Evicted: map[string]bool{},
		Same:         func(_ string, revision int64) bool { return w.content[revision] == w.content[w.status.Revision] },
		Idle:         func(member string) bool { return w.idle[member] },
		Prerequisite: func(member string) string { return w.blocked[member] },
		Observe: func(member string, revision int64) rollout.MemberHealth {
			if health, told := w.sights[member]; told {
				return health
			}
			return rollout.MemberHealth{Applied: true, Healthy: w.content[revision] != broken, Unhealthy: w.content[revision] == broken, Why: "it crashes"}
		},
	}
	g.Expect(yaml.UnmarshalStrict([]byte("{progressDeadline: 10m, revisionHistoryLimit: 3, "+spec+"}"), w.facts.Rules)).To(Succeed())
	for _, member := range members {
		w.place(member)
	}
	w.change("first")
	g.Expect(w.status.Phase).To(Equal(v1alpha1.RolloutComplete))
	return w
}

func (w *world) place(member string) {
	w.facts.Targets[member] = rollout.Target{Stage: rollout.StageOf(w.facts.Rules, member, nil)}
}

func (w *world) cut(member string) {
	w.facts.Targets[member] = rollout.Target{Stage: w.facts.Targets[member].Stage, UnavailableReason: "it is down", Unreachable: true}
}

func (w *world) change(content string) {
	number := rollout.Next(&w.status)
	w.content[number], w.facts.Approvers = content, map[string]string{}
	rollout.Begin(&w.status, v1alpha1.RevisionRecord{Number: number})
	w.step()
}

// step goes by the stored status alone, as after a restart.
func (w *world) step() {
	w.wake = rollout.Step(&w.status, w.facts)
	stored := w.stored()
	w.status = rollout.Status{}
	w.g.Expect(json.Unmarshal([]byte(stored), &w.status)).To(Succeed())
}

func (w *world) stored() string {
	raw, err := json.Marshal(w.status)
	w.g.Expect(err).NotTo(HaveOccurred())
	return string(raw)
}

// after lets time pass, and then steps until nothing moves.
func (w *world) after(time time.Duration) {
	w.facts.Now = w.facts.Now.Add(time)
	for range 100 {
		before := w.stored()
		if w.step(); w.stored() == before {
			return
		}
	}
	w.g.Expect(w.stored()).To(BeEmpty(), "it does not come to rest")
}

// members is each one's revision and state, as in "a:2:Soaking b:1:Pending".
func (w *world) members() (text string) {
	for _, member := range w.status.Members {
		text += fmt.Sprintf(" %s:%d:%s", member.Name, member.Revision, member.State)
	}
	return text[1:]
}
