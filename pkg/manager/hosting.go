package manager

import "github.com/spf13/cobra"

// hostingCommands are what the chart runs beside the controllers.
func hostingCommands() []*cobra.Command { return nil }
