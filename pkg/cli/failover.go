package cli

import (
	"github.com/spf13/cobra"

	"github.com/navarch-io/navarch/pkg/internal/command"
)

func failoverCommands(command.Flags) []*cobra.Command {
	return nil
}
