package cli

import (
	"github.com/spf13/cobra"

	"github.com/navarch-io/navarch/pkg/internal/command"
	"github.com/navarch-io/navarch/pkg/internal/command/drain"
)

func failoverCommands(flags command.Flags) []*cobra.Command {
	return []*cobra.Command{drain.NewCordonCommand(flags), drain.NewUncordonCommand(flags), drain.NewTaintCommand(flags), drain.NewCommand(flags)}
}
