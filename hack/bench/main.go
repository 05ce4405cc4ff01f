// Command bench measures a manager from outside, on a sandbox of its own. docs/reference/benchmarks.md explains the scenarios.
package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"maps"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
)

type options struct {
	bin, profiles     string
	objects, standIns int
	policyEach        bool
	nodes, pods       int
	pagedLists        bool
}

type scenario struct {
	// realMembers is how many API servers the scenario needs besides the hub.
	realMembers int
	// objects is the default number of Deployments.
	objects int
	run     func(context.Context, *fleet) error
}

var scenarios = map[string]scenario{
	"phases":    {3, 1000, phases},
	"restart":   {3, 10000, restart},
	"fairness":  {3, 5000, fairness},
	"freshness": {3, 10000, freshness},
	"failover":  {3, 3000, failoverInFlood},
	"members":   {0, 100, manyMembers},
	"large":     {0, 1, largeMember},
}

func main() {
	var o options
	flag.StringVar(&o.bin, "bin", "bin", "The folder with navarch and navarch-manager")
	flag.StringVar(&o.profiles, "profiles", "", "A folder for the manager's and the hub's profiles")
	flag.IntVar(&o.objects, "n", 0, "How many Deployments; each scenario has its default")
	flag.BoolVar(&o.policyEach, "policy-each", false, "Give each Deployment a policy of its own")
	flag.IntVar(&o.standIns, "members", 100, "members: how many")
	flag.IntVar(&o.nodes, "nodes", 5000, "large: how many Nodes")
	flag.IntVar(&o.pods, "pods", 100000, "large: how many Pods")
	flag.BoolVar(&o.pagedLists, "no-watch-list", false, "Stand-ins refuse to stream lists, as Kubernetes before 1.34 does")
	flag.Parse()
	if err := run(o, flag.Args()); err != nil {
		log.Fatal(err)
	}
}

func run(o options, args []string) (err error) {
	if len(args) != 1 || scenarios[args[0]].run == nil {
		return fmt.Errorf("name one scenario, after any flags: %s", strings.Join(slices.Sorted(maps.Keys(scenarios)), ", "))
	}
	o.objects = cmp.Or(o.objects, scenarios[args[0]].objects)
	if min(o.objects, o.standIns, o.nodes, o.pods) < 1 {
		return errors.New("-n, -members, -nodes and -pods must be above zero")
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	report(args[0], "-n %d", o.objects)
	f := &fleet{options: o}
	defer func() { err = errors.Join(err, f.down()) }()
	if err := f.up(ctx, scenarios[args[0]].realMembers); err != nil {
		return err
	}
	return scenarios[args[0]].run(ctx, f)
}

func report(name, format string, values ...any) {
	fmt.Printf("%-34s %s\n", name, fmt.Sprintf(format, values...))
}
