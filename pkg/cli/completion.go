package cli

import (
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/navarch-io/navarch/pkg/internal/command"
)

// onMembers are the commands whose first argument is a member that has joined.
var onMembers = []string{"unjoin", "pause", "resume", "cordon", "uncordon", "taint", "drain"}

// addCompletion makes the shell offer the hub's members, namespaces and objects to each command that takes one and has no completion of its
// own.
func addCompletion(root *cobra.Command, flags command.Flags) {
	// Registering fails only if the command lacks the flag or already completes it.
	_ = root.RegisterFlagCompletionFunc("namespace", command.CompleteOnHub(flags, command.NamesOf("namespaces")))
	_ = root.RegisterFlagCompletionFunc("context", command.CompleteContexts(flags))
	members := command.CompleteMembers(flags)
	firstMember := func(c *cobra.Command, args []string, start string) ([]string, cobra.ShellCompDirective) {
		if len(args) > 0 {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		return members(c, args, start)
	}
	var visit func(*cobra.Command)
	visit = func(c *cobra.Command) {
		for _, flag := range []string{"clusters", "without"} {
			_ = c.RegisterFlagCompletionFunc(flag, members)
		}
		switch {
		case c.ValidArgsFunction != nil:
		case c.Parent() == root && slices.Contains(onMembers, c.Name()):
			c.ValidArgsFunction = firstMember
		case strings.Contains(c.Use, "KIND/NAME"):
			c.ValidArgsFunction = command.CompleteOnHub(flags, command.OneObject)
		}
		for _, child := range c.Commands() {
			visit(child)
		}
	}
	visit(root)
}
