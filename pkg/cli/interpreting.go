package cli

import (
	"github.com/spf13/cobra"

	"github.com/navarch-io/navarch/pkg/internal/command"
	"github.com/navarch-io/navarch/pkg/internal/command/interpreter"
)

func interpretingCommands(command.Flags) []*cobra.Command {
	return []*cobra.Command{interpreter.NewCommand()}
}
