// Command navarch is the command line of Navarch. As kubectl-navarch it is a kubectl plugin.
package main

import (
	"fmt"
	"os"

	"sigs.k8s.io/controller-runtime/pkg/manager/signals"

	"github.com/navarch-io/navarch/pkg/cli"
)

func main() {
	if err := cli.NewCommand().ExecuteContext(signals.SetupSignalHandler()); err != nil {
		if err.Error() != "" {
			fmt.Fprintln(os.Stderr, "error:", err)
		}
		os.Exit(cli.ExitCode(err))
	}
}
