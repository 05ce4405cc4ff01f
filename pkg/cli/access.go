package cli

import (
	"github.com/spf13/cobra"

	"github.com/navarch-io/navarch/pkg/internal/command"
	"github.com/navarch-io/navarch/pkg/internal/command/backup"
	"github.com/navarch-io/navarch/pkg/internal/command/kubeconfig"
)

func accessCommands(flags command.Flags) []*cobra.Command {
	return []*cobra.Command{kubeconfig.NewCommand(flags), backup.NewCommand(flags), backup.NewRestoreCommand(flags)}
}
