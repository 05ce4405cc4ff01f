package cli

import (
	"github.com/spf13/cobra"

	"github.com/navarch-io/navarch/pkg/internal/command"
	"github.com/navarch-io/navarch/pkg/internal/command/pause"
)

func pausingCommands(flags command.Flags) []*cobra.Command {
	return []*cobra.Command{pause.NewCommand(flags), pause.NewResumeCommand(flags)}
}
