// Package sandbox is `navarch sandbox`.
package sandbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/navarch-io/navarch/pkg/internal/command"
	"github.com/navarch-io/navarch/pkg/internal/install/sandbox"
	"github.com/navarch-io/navarch/pkg/internal/install/sandbox/binaries"
	"github.com/navarch-io/navarch/pkg/internal/kube/printer"
)

// NewCommand returns the command. manager becomes a hidden subcommand, so that the sandbox needs no second program.
func NewCommand(manager *cobra.Command) *cobra.Command {
	var dir string
	c := &cobra.Command{Use: "sandbox", Short: "Run a hub and members on this machine", Args: cobra.NoArgs, RunE: func(c *cobra.Command, _ []string) error { return c.Help() }}
	c.PersistentFlags().StringVar(&dir, "dir", defaultDir(), "The sandbox's folder. $NAVARCH_SANDBOX sets it too")
	manager.Hidden = true
	c.AddCommand(upCommand(&dir, manager.Name()), downCommand(&dir), statusCommand(&dir), whichCommand(), manager,
		partCommand(&dir, "stop", "Stop a member, an agent, the hub or the manager, keeping its data", "stopped", (*sandbox.Sandbox).Stop),
		partCommand(&dir, "start", "Start a member, an agent, the hub or the manager that was stopped", "running", (*sandbox.Sandbox).Start))
	return c
}

func defaultDir() string {
	home, _ := os.UserHomeDir()
	state := cmp.Or(os.Getenv("XDG_STATE_HOME"), filepath.Join(home, ".local", "state"))
	return cmp.Or(os.Getenv("NAVARCH_SANDBOX"), filepath.Join(state, "navarch", "sandbox"))
}

func upCommand(dir *string, manager string) *cobra.Command {
	var o sandbox.Options
	var managerFlags []string
	c := &cobra.Command{
		Use: "up", Short: "Start the sandbox, with Navarch installed and the members joined", Args: cobra.NoArgs,
		RunE: func(c *cobra.Command, _ []string) error {
			self, err := os.Executable()
			if err != nil {
				return err
			}
			o.Dir, o.Progress, o.Manager = *dir, c.ErrOrStderr(), append([]string{self, "sandbox", manager}, managerFlags...)
			s, err := sandbox.Up(c.Context(), o)
			if err != nil {
				return err
			}
			fmt.Fprintf(c.OutOrStdout(), "The sandbox is up. Its contexts are %v, in:\n  export KUBECONFIG=%q\n", append([]string{sandbox.HubPart}, s.MemberNames()...), s.Kubeconfig())
			return nil
		},
	}
	c.Flags().IntVar(&o.Members, "members", 3, "The number of members")
	c.Flags().BoolVar(&o.Bare, "bare", false, "Start only an API server for each member, so that members run no workloads")
	c.Flags().StringSliceVar(&o.Pull, "pull", nil, "Members to join in pull mode, such as member2; each gets an agent named member2-agent")
	c.Flags().BoolVar(&o.Empty, "empty", false, "Do not install Navarch, join the members or start the manager")
	c.Flags().StringVar(&o.Kubernetes, "kubernetes-version", binaries.KubernetesVersion, "The release of Kubernetes")
	c.Flags().StringArrayVar(&managerFlags, "manager-flag", nil, "A flag for the manager and any agents, such as --cluster-failure-threshold=5s; may be repeated")
	return c
}

func downCommand(dir *string) *cobra.Command {
	return &cobra.Command{
		Use: "down", Short: "Stop the sandbox and delete its data", Args: cobra.NoArgs,
		RunE: func(c *cobra.Command, _ []string) error {
			s, err := sandbox.Open(*dir)
			if errors.Is(err, fs.ErrNotExist) {
				fmt.Fprintln(c.OutOrStdout(), "There is no sandbox in", *dir)
				return nil
			}
			if err == nil {
				err = s.Down(c.Context())
			}
			if err == nil {
				fmt.Fprintln(c.OutOrStdout(), "The sandbox is gone.")
			}
			return err
		},
	}
}

func partCommand(dir *string, verb, short, result string, act func(*sandbox.Sandbox, context.Context, string) error) *cobra.Command {
	return &cobra.Command{
		Use: verb + " NAME", Short: short, Args: command.OneName,
		RunE: func(c *cobra.Command, args []string) error {
			s, err := sandbox.Open(*dir)
			if err == nil {
				err = act(s, c.Context(), args[0])
			}
			if err == nil {
				fmt.Fprintf(c.OutOrStdout(), "%s is %s\n", args[0], result)
			}
			return err
		},
	}
}

func whichCommand() *cobra.Command {
	return &cobra.Command{
		Use: "which PROGRAM", Short: "Print the path of kubectl or another program that the sandbox uses, and fetch it if necessary",
		ValidArgs: binaries.Names(),
		Args:      cobra.MatchAll(command.OneName, cobra.OnlyValidArgs),
		RunE: func(c *cobra.Command, args []string) error {
			finder, err := binaries.NewFinder(binaries.KubernetesVersion, func(step string) { fmt.Fprintln(c.ErrOrStderr(), step) })
			if err != nil {
				return err
			}
			path, err := finder.Find(c.Context(), args[0])
			if err == nil {
				fmt.Fprintln(c.OutOrStdout(), path)
			}
			return err
		},
	}
}

type partStatus struct {
	Name  string `json:"name"`
	State string `json:"state"`
	URL   string `json:"url"`
	PID   int    `json:"pid,omitempty"`
	Logs  string `json:"logs"`
}

func statusCommand(dir *string) *cobra.Command {
	var format command.Format
	c := &cobra.Command{
		Use: "status", Short: "Show which parts of the sandbox are running, and their addresses", Args: cobra.NoArgs,
		RunE: func(c *cobra.Command, _ []string) error {
			s, err := sandbox.Open(*dir)
			if err != nil {
				return err
			}
			report := struct {
				Kubeconfig string       `json:"kubeconfig"`
				Parts      []partStatus `json:"parts"`
			}{Kubeconfig: s.Kubeconfig()}
			for _, part := range s.Parts {
				status := partStatus{Name: part.Name, State: "running", URL: part.URL, PID: part.Processes[0].PID(), Logs: s.Path(part.Name)}
				for _, p := range part.Processes {
					if status.PID == 0 {
						status.State = "stopped"
					} else if p.PID() == 0 {
						status.State = p.Name + " stopped"
					}
				}
				report.Parts = append(report.Parts, status)
			}
			if format != "" {
				return format.Print(c.OutOrStdout(), report)
			}
			table := printer.NewTable(c.OutOrStdout())
			fmt.Fprintln(table, "NAME\tSTATE\tURL\tPID")
			for _, part := range report.Parts {
				fmt.Fprintf(table, "%s\t%s\t%s\t%d\n", part.Name, part.State, part.URL, part.PID)
			}
			fmt.Fprintf(table, "\nKubeconfig: %s\nLogs: %s\n", s.Kubeconfig(), s.Path("NAME"))
			return table.Flush()
		},
	}
	format.Add(c)
	return c
}
