//go:build upgrade

// Package upgrade tests that this tree's programs take over a fleet that the last release made. See docs/contributing/releases.md.
package upgrade

import (
	"flag"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/format"

	"github.com/navarch-io/navarch/test/harness"
)

// The CLI holds the manager and the agent too, and a sandbox runs those.
var (
	oldProgram = flag.String("old", "", "The CLI of the last release")
	newProgram = flag.String("new", "", "The CLI to test")
)

func TestUpgrade(t *testing.T) {
	if *oldProgram == "" || *newProgram == "" {
		t.Fatal("run this suite through `make test-upgrade`, which builds the programs")
	}
	harness.Configure(2*time.Minute, 250*time.Millisecond)
	SetDefaultConsistentlyDuration(3 * time.Second)
	SetDefaultConsistentlyPollingInterval(time.Second)
	format.MaxLength = 0
	RunSpecs(t, "Upgrade")
}
