package nodelifecycle_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/clock"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/node/lifecycle"
	"github.com/navarch-io/navarch/pkg/internal/node/permember/nodelifecycle"
	"github.com/navarch-io/navarch/pkg/internal/node/provider"
	"github.com/navarch-io/navarch/pkg/internal/node/provider/httpprovider"
)

// defaults are those of the CRD.
func defaults() v1alpha1.NodeLifecycleSpec {
	d := func(d time.Duration) *metav1.Duration { return &metav1.Duration{Duration: d} }
	return v1alpha1.NodeLifecycleSpec{
		NotReadyFor: d(5 * time.Minute), ConfirmFor: d(2 * time.Minute), Confirmations: 3, MinNodeAge: d(10 * time.Minute), LeaseQuietFor: d(time.Minute),
		PollInterval: d(30 * time.Second), RequestTimeout: d(10 * time.Second), RequestsPerSecond: 5, MaxAbsentPercent: 20, NotReadyPercent: 55,
		DeleteInterval: d(10 * time.Second), MaxDeletesPerHour: 10,
	}
}

// member has count Nodes, of which one in a hundred is unready.
func member(count int) []lifecycle.Node {
	nodes := make([]lifecycle.Node, count)
	for i := range nodes {
		name := fmt.Sprintf("%s-%d", map[bool]string{true: "dead", false: "live"}[i%100 == 0], i)
		nodes[i] = lifecycle.Node{Name: name, UID: types.UID(name), Ready: i%100 != 0, Zone: fmt.Sprint(i % 3), Machine: provider.Machine{ProviderID: name}}
	}
	return nodes
}

func noLease(context.Context, string) lifecycle.Lease { return lifecycle.Lease{Known: true} }

var _ = Describe("A round", func() {
	serve := func(handler http.HandlerFunc) provider.Provider {
		server := httptest.NewServer(handler)
		DeferCleanup(server.Close)
		p, err := httpprovider.New(v1alpha1.HTTPProvider{URL: server.URL}, "m", nil)
		Expect(err).NotTo(HaveOccurred())
		return p
	}

	It("sends nothing more once it is throttled", func(ctx SpecContext) {
		var requests atomic.Int32
		round := nodelifecycle.NewRound(clock.RealClock{}, serve(func(w http.ResponseWriter, _ *http.Request) {
			requests.Add(1)
			w.WriteHeader(http.StatusTooManyRequests)
		}), &nodelifecycle.Fleet{}, defaults(), noLease)
		round.Ask(ctx, member(1))

		Expect(round.Throttled()).To(BeTrue())
		Expect(round.Ask(ctx, member(100))).To(HaveEach(HaveField("State", provider.Unknown)))
		Expect(requests.Load()).To(BeEquivalentTo(1))
	})

	It("gives up on a provider that hangs", func(ctx SpecContext) {
		spec := defaults()
		spec.RequestTimeout.Duration = 100 * time.Millisecond
		round := nodelifecycle.NewRound(clock.RealClock{}, serve(func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }), &nodelifecycle.Fleet{}, spec, noLease)
		Expect(round.Ask(ctx, member(2))).To(HaveEach(And(HaveField("State", provider.Unknown), HaveField("Cause", Not(BeEmpty())))))
	})
})

// BenchmarkRound has two members of 5,000 Nodes share one account, and fails if their requests exceed its limit.
// With one member it also fails if a round does not fit in the poll interval.
func BenchmarkRound(b *testing.B) {
	for _, members := range []int{1, 2} {
		b.Run(fmt.Sprintf("members=%d", members), func(b *testing.B) {
			var mu sync.Mutex
			var arrivals []time.Time
			server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				mu.Lock()
				arrivals = append(arrivals, time.Now())
				mu.Unlock()
				state := map[bool]string{true: "Gone", false: "Exists"}[strings.HasPrefix(r.FormValue("providerID"), "dead")]
				_ = json.NewEncoder(w).Encode(map[string]string{"state": state})
			}))
			defer server.Close()
			spec, nodes, fleet := defaults(), member(5000), &nodelifecycle.Fleet{}

			for b.Loop() {
				var group sync.WaitGroup
				for i := range members {
					group.Go(func() {
						p, _ := httpprovider.New(v1alpha1.HTTPProvider{URL: server.URL}, fmt.Sprint("m", i), nil)
						evaluator, round := &lifecycle.Evaluator{Spec: spec, Account: p}, nodelifecycle.NewRound(clock.RealClock{}, p, fleet, spec, noLease)
						evaluator.Poll(nodes, func(nodes []lifecycle.Node) []lifecycle.Answer { return round.Ask(b.Context(), nodes) })
						for _, decision := range evaluator.Decide(lifecycle.Input{Nodes: nodes, Now: time.Now()}).Decisions {
							if decision.State != provider.Gone {
								b.Errorf("%s is %s: %s", decision.Name, decision.State, decision.Cause)
							}
						}
					})
				}
				group.Wait()
			}

			perSecond := float64(len(arrivals)-1) / arrivals[len(arrivals)-1].Sub(arrivals[0]).Seconds()
			b.ReportMetric(perSecond, "requests/s")
			b.ReportMetric(float64(len(arrivals))/float64(b.N*members), "requests/round")
			if perSecond > 1.01*float64(spec.RequestsPerSecond) || members == 1 && b.Elapsed()/time.Duration(b.N) > spec.PollInterval.Duration {
				b.Fatalf("%.2f requests a second, in %s", perSecond, b.Elapsed())
			}
		})
	}
}
