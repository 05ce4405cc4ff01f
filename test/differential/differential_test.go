//go:build differential

// Package differential applies generated sequences of edits to the hub and to a control cluster, and compares what the members get.
package differential

import (
	"context"
	"flag"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	policyv1alpha1 "github.com/karmada-io/api/policy/v1alpha1"
	workv1alpha2 "github.com/karmada-io/api/work/v1alpha2"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/navarch-io/navarch/pkg/sandbox"
	"github.com/navarch-io/navarch/test/harness"
	"github.com/navarch-io/navarch/test/harness/testfleet"
)

var (
	seed     = flag.Uint64("seed", 1, "the seed of all sequences")
	first    = flag.Int("first", 0, "the number of the first sequence")
	count    = flag.Int("sequences", 1000, "how many sequences to run")
	patience = flag.Duration("patience", 30*time.Second, "how long no copy may catch up, before the differences that remain count as faults")
)

const (
	namespace = "differential"
	// memberLabel names the member to which the hub sends an object.
	memberLabel = "example.com/member"
	edits       = 7
	// batchSize is how many sequences share each run of kubectl.
	batchSize = 250
)

// The second member is in pull mode.
var memberNames = []string{"member1", "member2"}

func TestDifferential(t *testing.T) {
	harness.Configure(45*time.Second, 100*time.Millisecond)
	RunSpecs(t, "Differential")
}

var _ = It("A member ends up with what kubectl gives one cluster", func(ctx SpecContext) {
	kinds := readKinds()
	t := setUp(ctx, kinds)
	var all []*sequence
	for number := range *count {
		all = append(all, newSequence(kinds, *seed, *first+number))
	}
	for batch := range slices.Chunk(all, batchSize) {
		t.run(ctx, batch)
	}
	GinkgoWriter.Printf("%d sequences: %d manifests compared, %d more refused by the control cluster, %d faults\n", len(all), t.valid, t.invalid, len(t.faults))
	if len(t.faults) > 0 {
		Fail(fmt.Sprintf("To run sequence N alone: make test-differential SEED=%d FIRST=N SEQUENCES=1\n\n%s", *seed, strings.Join(t.faults, "\n\n")))
	}
	Expect(t.valid).To(BeNumerically(">", t.invalid), "most manifests must be valid, or little is compared")
})

type trial struct {
	hub, control *harness.Cluster
	members      map[string]*harness.Cluster

	// running has the sequences of the batch that have shown no fault.
	running        []*sequence
	faults         []string
	valid, invalid int
}

func setUp(ctx context.Context, kinds []kind) *trial {
	programs := testfleet.Build(ctx)
	fleet := testfleet.Start(ctx, programs, sandbox.Options{Members: 3, Bare: true, Pull: memberNames[1:], Manager: []string{programs.Manager}})
	t := &trial{hub: fleet.Hub, control: fleet.Members[2], members: map[string]*harness.Cluster{}}
	fleet.Navarch(ctx, "unjoin", t.control.Name, "--yes").OK()
	admitWithWebhook(ctx, fleet.Members)
	for _, cluster := range append(fleet.Members, t.hub) {
		cluster.Kubectl(ctx, "apply", "-f", "testdata/crd.yaml").OK()
		cluster.Kubectl(ctx, "wait", "--for=condition=Established", "-f", "testdata/crd.yaml").OK()
	}
	for _, cluster := range []*harness.Cluster{t.hub, t.control} {
		Expect(cluster.Create(ctx, &corev1.Namespace{ObjectMeta: harness.Named("", namespace)})).To(Succeed())
	}
	for i, member := range memberNames {
		t.members[member] = fleet.Members[i]
		selectors := map[string]policyv1alpha1.ResourceSelector{}
		for _, k := range kinds {
			selectors[k.Base.GetKind()] = policyv1alpha1.ResourceSelector{
				APIVersion: k.Base.GetAPIVersion(), Kind: k.Base.GetKind(), LabelSelector: &metav1.LabelSelector{MatchLabels: map[string]string{memberLabel: member}},
			}
		}
		Expect(t.hub.Create(ctx, harness.NewClusterPolicy(member, harness.On(member), slices.Collect(maps.Values(selectors))...))).To(Succeed())
	}
	return t
}

// run takes a batch through its edits together, and compares after each edit.
func (t *trial) run(ctx context.Context, batch []*sequence) {
	t.running = slices.Clone(batch)
	for range edits {
		t.apply(ctx, (*sequence).propose)
	}
	// This edit shows in every copy, so the comparison after it cannot pass before all earlier edits have been delivered.
	t.apply(ctx, (*sequence).proposeUnrelatedEdit)

	for _, s := range batch {
		s.history = append(s.history, "delete")
	}
	for _, cluster := range []*harness.Cluster{t.control, t.hub} {
		output, err := cluster.Kubectl(ctx, "delete", "--wait=false", "--ignore-not-found", "-f", "-").Stdin(manifests(batch)).Cmd.CombinedOutput()
		Expect(err).NotTo(HaveOccurred(), "%s", output)
	}
	t.compare(ctx)
}

// apply gives each sequence's next manifest to the control cluster and, if it is valid there, to the hub.
func (t *trial) apply(ctx context.Context, propose func(*sequence)) {
	byWay := map[string][]*sequence{}
	for _, s := range t.running {
		propose(s)
		byWay[s.way] = append(byWay[s.way], s)
	}
	for way, sequences := range byWay {
		valid, invalid, _ := kubectlApply(ctx, t.control, way, sequences)
		t.valid, t.invalid = t.valid+len(valid), t.invalid+len(invalid)
		for _, s := range valid {
			s.accept()
		}
		_, refused, _ := kubectlApply(ctx, t.hub, way, valid)
		for _, s := range refused {
			_, _, answer := kubectlApply(ctx, t.hub, way, []*sequence{s})
			// A Job's Pods may be edited while it is suspended, and only the members' admission has suspended this one.
			if s.Base.GetKind() == "Job" && strings.Contains(answer, "field is immutable") {
				t.end(s)
				continue
			}
			t.fault(s, "the hub refuses it: "+answer)
		}
	}
	t.compare(ctx)
}

func kubectlApply(ctx context.Context, cluster *harness.Cluster, way string, sequences []*sequence) (taken, refused []*sequence, answer string) {
	command := cluster.Kubectl(ctx, "apply", way, "--output=name", "-f", "-").Stdin(manifests(sequences)).Cmd
	var stderr strings.Builder
	command.Stderr = &stderr
	// kubectl goes on after a refusal, and prints the names of the objects that it applied.
	names, _ := command.Output()
	for _, s := range sequences {
		if strings.Contains(string(names), "/"+s.name+"\n") {
			taken = append(taken, s)
		} else {
			refused = append(refused, s)
		}
	}
	return taken, refused, stderr.String()
}

func manifests(sequences []*sequence) string {
	var all strings.Builder
	for _, s := range sequences {
		all.WriteString(s.manifest())
	}
	return all.String()
}

// compare waits until each copy equals the control cluster's object. It ends the sequences whose copies never do.
func (t *trial) compare(ctx context.Context) {
	wanted, found, sameOnHub := map[*sequence]content{}, map[*sequence][]string{}, map[*sequence]bool{}
	for _, s := range t.running {
		onHub := s.read(ctx, t.hub)
		wanted[s], sameOnHub[s], s.onHub = s.read(ctx, t.control), maps.Equal(onHub, s.onHub), onHub
	}
	progressed := time.Now()
	Expect(wait.PollUntilContextCancel(ctx, 250*time.Millisecond, true, func(ctx context.Context) (bool, error) {
		for s, want := range wanted {
			if found[s] = differences(want, s.read(ctx, t.members[s.member]), sameOnHub[s]); len(found[s]) == 0 {
				delete(wanted, s)
				progressed = time.Now()
			}
		}
		return len(wanted) == 0 || time.Since(progressed) > *patience, nil
	})).To(Succeed())
	for s := range wanted {
		t.fault(s, append(found[s], t.reported(ctx, s)...)...)
	}
}

// reported returns what the hub says is wrong with a sequence's object.
func (t *trial) reported(ctx context.Context, s *sequence) (messages []string) {
	binding := &workv1alpha2.ResourceBinding{}
	key := client.ObjectKey{Namespace: s.object().GetNamespace(), Name: s.name + "-" + strings.ToLower(s.Base.GetKind())}
	var stored client.Object = binding
	if s.ClusterScoped {
		stored = (*workv1alpha2.ClusterResourceBinding)(binding)
	}
	if err := t.hub.Get(ctx, key, stored); err != nil {
		return []string{"its binding: " + err.Error()}
	}
	for _, condition := range binding.Status.Conditions {
		if condition.Status != metav1.ConditionTrue {
			messages = append(messages, fmt.Sprintf("its binding is not %s: %s", condition.Type, condition.Message))
		}
	}
	return messages
}

func (t *trial) end(s *sequence) {
	t.running = slices.DeleteFunc(t.running, func(other *sequence) bool { return other == s })
}

func (t *trial) fault(s *sequence, findings ...string) {
	t.end(s)
	t.faults = append(t.faults, fmt.Sprintf("%s\n  => %s", s, strings.Join(findings, "\n  => ")))
}
