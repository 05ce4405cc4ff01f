//go:build chaos

// Package chaos is the fault suite. A seed decides a workload and the faults that strike while it runs, and a checker
// that imports none of Navarch's decisions judges every write. See docs/concepts/failures.md.
package chaos

import (
	"context"
	"flag"
	"os"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	"github.com/onsi/gomega/format"

	"github.com/navarch-io/navarch/test/harness"
)

var (
	navarchPath = flag.String("navarch", "", "The CLI")
	managerPath = flag.String("manager", "", "The navarch-manager to test")
	logs        = flag.String("logs", "", "The folder for the steps, the history of writes and the programs' logs")
	seeds       = flag.String("seeds", "1", "The seeds to run, with spaces between")
	faults      = flag.Int("faults", 0, "The faults of each seed. There is at least one of each kind")
	quiet       = flag.Duration("quiet", 10*time.Second, "How long a settled fleet must go without a write")
	silence     = flag.Duration("silence", 0, "How much longer it must then do so after the last seed, at the first try")
)

func TestChaos(t *testing.T) {
	if *navarchPath == "" || *managerPath == "" || *logs == "" {
		t.Fatal("run this suite through `make test-chaos`, which builds the programs")
	}
	if err := os.MkdirAll(*logs, 0o700); err != nil {
		t.Fatal(err)
	}
	// Retries back off for up to a minute.
	harness.Configure(150*time.Second, 200*time.Millisecond)
	format.MaxLength = 0
	RunSpecs(t, "Faults")
}

// pass waits for a time. It is for steps whose length matters, such as a fault.
func pass(ctx context.Context, span time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(span):
	}
}

// background runs a function for as long as the calling spec, container or suite lasts.
func background(run func(context.Context)) {
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan struct{})
	go func() {
		defer close(done)
		defer GinkgoRecover()
		run(ctx)
	}()
	DeferCleanup(func() {
		cancel()
		<-done
	})
}
