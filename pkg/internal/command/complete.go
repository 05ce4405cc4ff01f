package command

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	cmdutil "k8s.io/kubectl/pkg/cmd/util"
	"k8s.io/kubectl/pkg/util/completion"
)

// completeWithin limits how long completion may block the shell.
const completeWithin = 5 * time.Second

// Completer makes one of kubectl's completion functions for a server.
type Completer = func(cmdutil.Factory) cobra.CompletionFunc

// Complete offers the completions of the members that answer first.
func (s *Scope) Complete(completer Completer) cobra.CompletionFunc {
	return func(c *cobra.Command, args []string, start string) (words []string, directive cobra.ShellCompDirective) {
		ctx, cancel := context.WithTimeout(c.Context(), completeWithin)
		defer cancel()
		directive = cobra.ShellCompDirectiveNoFileComp
		if s.Open(ctx) != nil {
			return nil, directive
		}
		for batch := range AskInBatches(ctx, s, func(_ context.Context, member *Reached) ([]string, error) {
			offered, _ := completer(s.Factory(member.Server))(c, args, start)
			return offered, nil
		}) {
			answered := false
			for _, answer := range batch {
				words, answered = append(words, answer.Value...), answered || answer.Err == nil
			}
			// The shell must add no space after a word that the user will continue, such as "deployments/".
			if len(words) > 0 && !slices.ContainsFunc(words, func(word string) bool { return !strings.HasSuffix(word, "/") }) {
				directive |= cobra.ShellCompDirectiveNoSpace
			}
			if answered {
				break
			}
		}
		return slices.Compact(slices.Sorted(slices.Values(words))), directive
	}
}

// CompleteOnHub offers the hub's objects.
func CompleteOnHub(flags Flags, completer Completer) cobra.CompletionFunc {
	return func(c *cobra.Command, args []string, start string) ([]string, cobra.ShellCompDirective) {
		api, err := flags.Hub(c.Context())
		if err != nil {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		api.Config.Timeout = completeWithin
		return completer((&Scope{Flags: flags}).Factory(api))(c, args, start)
	}
}

// CompleteMembers offers the members' names.
func CompleteMembers(flags Flags) cobra.CompletionFunc {
	return CompleteOnHub(flags, NamesOf("clusters.cluster.karmada.io"))
}

// OneObject completes KIND NAME or KIND/NAME.
func OneObject(f cmdutil.Factory) cobra.CompletionFunc {
	return completion.SpecifiedResourceTypeAndNameNoRepeatCompletionFunc(f, nil)
}

// NamesOf completes the names of one kind, also after a comma.
func NamesOf(kind string) Completer {
	return func(f cmdutil.Factory) cobra.CompletionFunc {
		return func(_ *cobra.Command, _ []string, start string) (words []string, _ cobra.ShellCompDirective) {
			done := start[:strings.LastIndex(start, ",")+1]
			for _, name := range completion.CompGetResource(f, kind, start[len(done):]) {
				if !slices.Contains(strings.Split(done, ","), name) {
					words = append(words, done+name)
				}
			}
			return words, cobra.ShellCompDirectiveNoFileComp
		}
	}
}

// CompleteContexts offers the contexts of the user's kubeconfig.
func CompleteContexts(flags Flags) cobra.CompletionFunc {
	return func(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
		raw, _ := flags.ToRawKubeConfigLoader().RawConfig()
		return slices.Sorted(maps.Keys(raw.Contexts)), cobra.ShellCompDirectiveNoFileComp
	}
}
