package cli

import (
	"github.com/spf13/cobra"

	"github.com/navarch-io/navarch/pkg/internal/command"
	"github.com/navarch-io/navarch/pkg/internal/command/describe"
	"github.com/navarch-io/navarch/pkg/internal/command/doctor"
	"github.com/navarch-io/navarch/pkg/internal/command/exec"
	"github.com/navarch-io/navarch/pkg/internal/command/get"
	"github.com/navarch-io/navarch/pkg/internal/command/logs"
	"github.com/navarch-io/navarch/pkg/internal/command/migrate"
	"github.com/navarch-io/navarch/pkg/internal/command/promote"
)

func operateCommands(flags command.Flags) []*cobra.Command {
	return []*cobra.Command{
		get.NewCommand(flags), describe.NewCommand(flags), logs.NewCommand(flags), exec.NewCommand(flags),
		promote.NewCommand(flags), doctor.NewCommand(flags), migrate.NewCommand(flags),
	}
}
