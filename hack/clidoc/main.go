// Command clidoc prints the reference of the navarch command, as Markdown, from its own help.
package main

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/navarch-io/navarch/pkg/cli"
)

const preface = "<!-- Generated from the commands' help by hack/clidoc. Do not edit: run make generate. -->\n# Command reference\n\n" +
	"`navarch` also works as `kubectl navarch`, if it is on the `PATH` as `kubectl-navarch`. `navarch completion --help` sets up\n" +
	"[shell completion](../how-to/fleet.md#completion). Every command takes kubectl's connection flags, which choose the hub. The usual ones:\n"

func main() {
	root := cli.NewCommand()
	fmt.Print(preface)
	printFlags(root.PersistentFlags())
	commands := below(root)
	fmt.Print("\n| Command | Purpose |\n|---|---|\n")
	for _, c := range commands {
		fmt.Printf("| [`%s`](#%s) | %s |\n", strings.TrimPrefix(c.CommandPath(), "navarch "), strings.ReplaceAll(c.CommandPath(), " ", "-"), cell(c.Short))
	}
	for _, c := range commands {
		about := cmp.Or(c.Long, c.Short+".")
		fmt.Printf("\n## %s\n\n```\n%s\n```\n\n%s\n", c.CommandPath(), c.UseLine(), escape(about))
		own := pflag.NewFlagSet("", pflag.ContinueOnError)
		own.AddFlagSet(c.LocalFlags())
		if c.Parent() != root {
			own.AddFlagSet(c.Parent().PersistentFlags())
		}
		printFlags(own)
		if c.Example != "" {
			fmt.Printf("\n```%s\n```\n", strings.ReplaceAll("\n"+c.Example, "\n  ", "\n"))
		}
	}
}

// below lists the commands that do something.
func below(parent *cobra.Command) (commands []*cobra.Command) {
	for _, c := range parent.Commands() {
		if c.Hidden {
			continue
		}
		if c.Runnable() {
			commands = append(commands, c)
		}
		commands = append(commands, below(c)...)
	}
	return commands
}

func printFlags(flags *pflag.FlagSet) {
	if !flags.HasAvailableFlags() {
		return
	}
	fmt.Print("\n| Flag | Default | Meaning |\n|---|---|---|\n")
	flags.VisitAll(func(flag *pflag.Flag) {
		if flag.Hidden {
			return
		}
		name, standard := "--"+flag.Name, "`"+flag.DefValue+"`"
		if flag.Shorthand != "" {
			name = "-" + flag.Shorthand + ", " + name
		}
		// The sandbox's folder depends on who runs this.
		if slices.Contains([]string{"", "false", "[]", "0", "0s"}, flag.DefValue) || flag.Name == "dir" {
			standard = ""
		}
		fmt.Printf("| `%s` | %s | %s |\n", name, standard, cell(flag.Usage))
	})
}

// escape keeps help, which is plain text with `code`, from being read as HTML.
func escape(text string) string {
	parts := strings.Split(text, "`")
	for i := 0; i < len(parts); i += 2 {
		parts[i] = strings.ReplaceAll(parts[i], "<", "&lt;")
	}
	return strings.Join(parts, "`")
}

func cell(text string) string {
	return strings.NewReplacer("|", `\|`, "\n", " ").Replace(escape(text))
}
