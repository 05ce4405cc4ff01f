package cli

import (
	"github.com/spf13/cobra"

	"github.com/navarch-io/navarch/pkg/internal/command"
	"github.com/navarch-io/navarch/pkg/internal/command/rollout"
)

func rolloutCommands(flags command.Flags) []*cobra.Command {
	return []*cobra.Command{rollout.NewCommand(flags)}
}
