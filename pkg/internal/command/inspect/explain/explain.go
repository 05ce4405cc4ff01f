// Package explain is `navarch explain`. It reads only the hub, and a tenant's rights are enough.
package explain

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/navarch-io/navarch/pkg/internal/command"
	"github.com/navarch-io/navarch/pkg/internal/kube/printer"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/report/view"
)

// NewCommand returns the command.
func NewCommand(flags command.Flags) *cobra.Command {
	var format command.Format
	c := &cobra.Command{
		Use:     "explain KIND/NAME",
		Short:   "Show which policy claims an object, and why each member does or does not get it",
		Example: "  navarch explain deployment/web -n shop",
		RunE: func(c *cobra.Command, args []string) error {
			api, target, err := flags.Object(c.Context(), args)
			if err != nil {
				return err
			}
			found, err := view.Explain(c.Context(), api, target.Ref)
			if err != nil {
				return api.Explain(err)
			}
			return command.Show(format, c.OutOrStdout(), found, printExplanation)
		},
	}
	format.Add(c)
	return c
}

var results = map[string]string{"Won": "wins:", "Lost": "loses:", "NearMiss": "near miss:"}

func printExplanation(table printer.Table, r *view.Explanation) {
	row := table.Row
	row(r.Object)
	row()
	row("Policy: " + cmp.Or(r.Policy, "none: "+r.Unclaimed))
	for _, s := range r.Policies {
		row("  "+s.Policy, results[s.Result]+" "+s.Why)
	}
	if r.Held != "" {
		row("Held: " + r.Held)
	}
	if r.Placement != "" {
		row()
		row("Placement: " + r.Placement)
	}
	for _, g := range r.Groups {
		row("  group "+g.Name, cmp.Or(g.Message, "is in use"))
	}
	for _, line := range r.Failover {
		row("Failover: " + line)
	}
	if len(r.RequiredBy) > 0 {
		row("Required by: " + strings.Join(r.RequiredBy, ", "))
	}
	weighted := false
	for _, m := range r.Members {
		weighted = weighted || m.Weight > 0
	}
	// The column WEIGHT is there only if the replicas are divided by static weights.
	verdictRow := func(cells ...string) {
		if !weighted {
			cells = slices.Delete(cells, 2, 3)
		}
		row(cells...)
	}
	if len(r.Members) > 0 {
		row()
		verdictRow("MEMBER", "VERDICT", "WEIGHT", "SHARE", "ROOM FOR MORE", "OVERRIDES")
	}
	for _, m := range r.Members {
		room := count(m.Room)
		if m.Limit != "" && !strings.HasSuffix(m.Verdict, m.Limit) {
			room += " (then it " + m.Limit + ")"
		}
		verdictRow(m.Name, m.Verdict, strconv.FormatInt(m.Weight, 10), count(m.Share), room, cmp.Or(strings.Join(m.Overrides, ", "), "-"))
	}
	for _, m := range r.Members {
		if m.Error != "" {
			row("Error: " + m.Name + " keeps its current copy: " + m.Error)
		}
	}
	if len(r.Unread) > 0 {
		row()
		row("Left out, because you may not read them: " + strings.Join(r.Unread, "; "))
	}
}

func count(n *int32) string {
	if n == nil {
		return "-"
	}
	return strconv.Itoa(int(*n))
}
