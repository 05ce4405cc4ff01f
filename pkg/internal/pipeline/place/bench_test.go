package place_test

import (
	"fmt"
	"math/rand/v2"
	"runtime"
	"syscall"
	"testing"
	"time"

	clusterv1alpha1 "github.com/karmada-io/api/cluster/v1alpha1"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/claim"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/place"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/place/reservation"
)

// fleetOf has members in 20 regions, each with 8 groups of Nodes, and room for over a billion replicas if roomy.
func fleetOf(size int, roomy bool) (world place.World) {
	dice, model := rand.New(rand.NewPCG(1, 0)), cluster("model")
	for _, i := range dice.Perm(size) {
		c := model.DeepCopy()
		c.Name = fmt.Sprintf("member%05d", i)
		c.Labels, c.Spec = map[string]string{"tier": "gold"}, clusterv1alpha1.ClusterSpec{Region: fmt.Sprint(i % 20), Zones: []string{fmt.Sprint(i % 60)}}
		for _, group := range []string{"v1", "admissionregistration.k8s.io/v1", "apiextensions.k8s.io/v1", "apiregistration.k8s.io/v1"} {
			c.Status.APIEnablements = append([]clusterv1alpha1.APIEnablement{{GroupVersion: group}}, c.Status.APIEnablements...)
		}
		var groups []v1alpha1.NodeGroup
		for range 8 {
			group := nodes(1+dice.Int32N(20), dice.Int64N(64))
			if roomy {
				group.Count *= 1000
			}
			groups = append(groups, group)
		}
		world.Clusters, world.Members = append(world.Clusters, c), append(world.Members, member(c.Name, groups...))
	}
	world.Reservations = reservation.Of(world.Members, nil)
	return world
}

// timePlacement times a first placement, with its reservation and its message. It also reports CPU time and the best run, which a busy machine distorts less.
// It takes the worlds in turn.
func timePlacement(b *testing.B, worlds []place.World, replicas int, placement string, fits bool) {
	binding, err := claim.MakeBinding(nil, source("web", replicas, "clusterAffinity: {labelSelector: {matchLabels: {tier: gold}}}, "+placement))
	if err != nil {
		b.Fatal(err)
	}
	milliseconds := func() float64 {
		var usage syscall.Rusage
		_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
		return float64(usage.Utime.Nano()+usage.Stime.Nano()) / 1e6
	}
	runtime.GC()
	before, best := milliseconds(), time.Hour
	for turn := 0; b.Loop(); turn++ {
		fresh, start := binding.DeepCopy(), time.Now()
		outcome := place.Place(fresh, deployments, worlds[turn%len(worlds)])
		if outcome.Done(false); outcome.Message() == "" || outcome.Fits != fits {
			b.Fatal(outcome.Message())
		}
		best = min(best, time.Since(start))
	}
	b.ReportMetric(best.Seconds()*1e3, "best-ms")
	b.ReportMetric((milliseconds()-before)/float64(b.N), "cpu-ms/op")
}

func BenchmarkPlace(b *testing.B) {
	const spread = ", spreadConstraints: [{minGroups: 10, maxGroups: 20}, {spreadByField: region, minGroups: 3, maxGroups: 5}, {spreadByField: zone, minGroups: 8}]"
	for _, size := range []int{100, 1000, 10000} {
		worlds := make([]place.World, 10000/size)
		for i := range worlds {
			worlds[i] = fleetOf(size, false)
		}
		for _, c := range []struct {
			name, placement string
			replicas        int
			fits            bool
		}{
			{"duplicated", "", 3, true},
			{"static", "replicaScheduling: {}", 5 * size, true},
			{"dynamic", dynamic, 5 * size, true},
			{"aggregated", "replicaScheduling: {replicaDivisionPreference: Aggregated}", 5 * size, true},
			{"spread", dynamic + spread, 5000, true},
			{"no room", dynamic, 1e9, false},
			{"no room within the spread", dynamic + ", spreadConstraints: [{}, {spreadByField: region, maxGroups: 3}]", 1500 * size, false},
		} {
			b.Run(fmt.Sprint(size, " members/", c.name), func(b *testing.B) { timePlacement(b, worlds[:1], c.replicas, c.placement, c.fits) })
			// With as many members in all at every size, none is in the CPU's cache, and the sizes can be compared.
			b.Run(fmt.Sprint(size, " members, cold/", c.name), func(b *testing.B) { timePlacement(b, worlds, c.replicas, c.placement, c.fits) })
		}
	}
	world := fleetOf(1000, true)
	for _, replicas := range []int{10, 1e4, 1e9} {
		b.Run(fmt.Sprint("1000 members/", replicas, " replicas"), func(b *testing.B) { timePlacement(b, []place.World{world}, replicas, dynamic, true) })
	}
}
