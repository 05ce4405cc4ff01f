package cli

import (
	"github.com/spf13/cobra"

	"github.com/navarch-io/navarch/pkg/internal/command"
	"github.com/navarch-io/navarch/pkg/internal/command/ui"
)

func uiCommands(flags command.Flags) []*cobra.Command {
	return []*cobra.Command{ui.NewCommand(flags)}
}
