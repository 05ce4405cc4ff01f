package e2e

import (
	"time"

	"github.com/navarch-io/navarch/test/harness"
)

// Short names for what the fault suite uses too.
type (
	Command  = harness.Command
	Link     = harness.Link
	LinkMode = harness.LinkMode
)

const (
	Open     = harness.Open
	Refusing = harness.Refusing
	Hanging  = harness.Hanging
)

var (
	Run     = harness.Run
	NewLink = harness.NewLink
)

// beforeAnyTimeout is less than the manager waits for a member, so what arrives within it did not wait for one that hangs.
const beforeAnyTimeout = 9 * time.Second
