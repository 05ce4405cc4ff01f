package estimator_test

import (
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/navarch-io/navarch/pkg/internal/pipeline/place/estimator"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/place/estimator/nodesummary"
)

// busy is a member of two sizes of Node in three zones, no two of them equally full.
func (d dice) busy(count int, cards bool) (all []nodesummary.Node) {
	for i := range count {
		cpus := 16 << (i % 2)
		options := []option{
			using(fmt.Sprintf("cpu=%dm memory=%dMi pods=%d", d.IntN(cpus*1000), d.IntN(cpus*4096), d.IntN(60))),
			label("kubernetes.io/os", "linux"), label("topology.kubernetes.io/zone", fmt.Sprint(i%3)), label("size", fmt.Sprint(cpus)),
		}
		if i < 3 {
			options = append(options, tainted("node-role.kubernetes.io/control-plane", "NoSchedule"))
		}
		if cards {
			options = append(options, sharing(twoCards, fmt.Sprintf("a,NVIDIA,%d,30:", d.IntN(16384))))
		}
		all = append(all, nodes(1, fmt.Sprintf("cpu=%d memory=%dGi ephemeral-storage=100Gi", cpus, 4*cpus), options...)...)
	}
	return named(all)
}

// BenchmarkEstimate judges 1,000 members for one workload, as a decision does.
func BenchmarkEstimate(b *testing.B) {
	for _, c := range []struct {
		name            string
		nodes           int
		cards, reserved bool
		workload        *estimator.Workload
	}{
		{"10 Nodes", 10, false, false, asking("cpu=500m memory=1Gi")},
		{"200 Nodes", 200, false, false, asking("cpu=500m memory=1Gi")},
		{"200 Nodes, selector and promises", 200, false, true, asking("cpu=500m memory=1Gi", "nodeSelector: {kubernetes.io/os: linux, size: '32'}")},
		{"200 Nodes, none fits", 200, false, false, asking("cpu=500m nvidia.com/gpu=1")},
		{"10 Nodes, shared GPUs", 10, true, false, asking(vmem + "4096")},
		{"200 Nodes, shared GPUs", 200, true, false, asking(vmem + "4096")},
	} {
		b.Run(c.name, func(b *testing.B) {
			d, fleet := dice{rand.New(rand.NewPCG(1, 0))}, make([]*estimator.Member, 1000)
			object := memberOf(d.busy(c.nodes, c.cards))
			for i := range fleet {
				// A copy each, so that they are as far apart in memory as real ones.
				fleet[i] = estimator.NewMember(object.DeepCopy())
				if c.reserved {
					fleet[i] = fleet[i].With([]estimator.Reservation{reservation(3, "cpu=1"), reservation(2, "memory=2Gi"), reservation(9, "cpu=100m")})
				}
			}
			b.ReportAllocs()
			// The quickest time for each fifty, which means something on a busy machine too.
			best := slices.Repeat([]float64{math.Inf(1)}, len(fleet)/50)
			for b.Loop() {
				for i := range best {
					start := time.Now()
					for _, member := range fleet[i*50:][:50] {
						member.Estimate(c.workload)
					}
					best[i] = min(best[i], time.Since(start).Seconds())
				}
			}
			var sum float64
			for _, seconds := range best {
				sum += seconds
			}
			b.ReportMetric(1000*sum, "best-ms/op")
		})
	}
}

// BenchmarkSummarize also reports the summary's size, and how much of the real room for a replica it shows.
func BenchmarkSummarize(b *testing.B) {
	for _, count := range []int{50, 500, 5000} {
		b.Run(fmt.Sprint(count, " Nodes"), func(b *testing.B) {
			d := dice{rand.New(rand.NewPCG(1, 0))}
			all := d.busy(count, false)
			for b.Loop() {
				nodesummary.Summarize(all)
			}
			object := memberOf(all)
			b.ReportMetric(float64(len(must(json.Marshal(object.Status.Capacity))))/1024, "KiB")
			for unit, requests := range map[string]string{"%-of-1-CPU": "cpu=1 memory=2Gi", "%-of-8-CPU": "cpu=8 memory=16Gi"} {
				shown := estimator.NewMember(object).Estimate(asking(requests)).Replicas
				b.ReportMetric(100*float64(shown)/float64(d.place(machinesOf(all), template(requests), unbounded)), unit)
			}
		})
	}
}
