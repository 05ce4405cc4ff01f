package rollout

import (
	"context"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/command"
	"github.com/navarch-io/navarch/pkg/internal/kube/printer"
)

type revision struct {
	v1alpha1.RevisionRecord
	// Members are the members that are assigned this revision now.
	Members []string `json:"members,omitempty"`
}

func historyCommand(flags command.Flags) *cobra.Command {
	var format command.Format
	c := &cobra.Command{
		Use:     "history KIND/NAME",
		Short:   "List an object's revisions, how each ended, and which members have it",
		Example: "  navarch rollout history deployment/web -n shop",
	}
	format.Add(c)
	return withSubject(flags, c, func(ctx context.Context, s subject) error {
		staged, err := s.rollout(ctx)
		if err != nil {
			return err
		}
		var revisions []revision
		rows := [][]string{{"REVISION", "AGE", "OUTCOME", "MEMBERS", "CAUSE"}}
		var failures string
		for _, record := range staged.Status.History {
			r := revision{RevisionRecord: record}
			for _, member := range staged.Status.Members {
				if member.Revision == r.Number {
					r.Members = append(r.Members, member.Name)
				}
			}
			members := strings.Join(r.Members, ",")
			if len(r.Members) == 0 || len(r.Members) > 3 {
				members = fmt.Sprint(len(r.Members))
			}
			revisions = append(revisions, r)
			rows = append(rows, []string{fmt.Sprint(r.Number), duration.HumanDuration(time.Since(r.Created.Time)), string(r.Outcome), members, r.Cause})
			if r.Message != "" {
				failures += "\n" + printer.Plain(r.Message)
			}
		}
		if format != "" {
			return format.Print(s.out, map[string]any{"object": s.String(), "revisions": revisions})
		}
		if failures != "" {
			failures += "\n"
		}
		_, err = io.WriteString(s.out, table(rows)+failures)
		return err
	})
}

func table(rows [][]string) string {
	var padded, text strings.Builder
	writer := printer.NewTable(&padded)
	for _, row := range rows {
		writer.Row(row...)
	}
	_ = writer.Flush() // A Builder cannot fail.
	for line := range strings.Lines(padded.String()) {
		fmt.Fprintln(&text, strings.TrimRight(line, " \n"))
	}
	return text.String()
}
