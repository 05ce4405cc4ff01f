// Package status is `navarch status`. It reads only the hub, and a tenant's rights are enough.
package status

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/utils/clock"

	"github.com/navarch-io/navarch/pkg/internal/command"
	"github.com/navarch-io/navarch/pkg/internal/kube/loop"
	"github.com/navarch-io/navarch/pkg/internal/kube/printer"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/report/view"
)

// NewCommand returns the command.
func NewCommand(flags command.Flags) *cobra.Command {
	var format command.Format
	var watch bool
	c := &cobra.Command{
		Use:     "status [KIND/NAME]",
		Short:   "Show the members and their problems, or the placement and health of one object",
		Example: "  navarch status\n  navarch status deployment/web -n shop --watch",
		Args:    cobra.MaximumNArgs(2),
		RunE: func(c *cobra.Command, args []string) error {
			if len(args) > 0 {
				api, target, err := flags.Object(c.Context(), args)
				if err != nil {
					return err
				}
				return show(c, format, watch, printObject, func(ctx context.Context) (*view.Object, error) {
					object, err := view.ReadObject(ctx, api, target.Ref, target.Version)
					return object, api.Explain(err)
				})
			}
			api, err := flags.Installed(c.Context())
			if err != nil {
				return err
			}
			namespace, chosen, err := flags.ToRawKubeConfigLoader().Namespace()
			if err != nil {
				return err
			}
			return show(c, format, watch, printFleet, func(ctx context.Context) (*view.Fleet, error) {
				fleet, err := view.ReadFleet(ctx, api, namespace, chosen)
				return fleet, api.Explain(err)
			})
		},
	}
	format.Add(c)
	c.Flags().BoolVarP(&watch, "watch", "w", false, "Keep running, and print the status again whenever it changes")
	return c
}

// show prints a status once, or with watch whenever it changes. A watch prints errors and continues, because the user may be waiting for the
// hub to restart or for the object to appear.
func show[T any](c *cobra.Command, format command.Format, watch bool, printText func(printer.Table, T), read func(context.Context) (T, error)) error {
	ctx, out := c.Context(), c.OutOrStdout()
	draw := func(to io.Writer) error {
		found, err := read(ctx)
		if err != nil {
			return err
		}
		return command.Show(format, to, found, printText)
	}
	if !watch {
		return draw(out)
	}
	before, after := "", "\n"
	switch {
	case format == "" && printer.IsTerminal(out):
		before, after = printer.ClearScreen, ""
	case format == "yaml":
		before, after = "---\n", ""
	case format == "json":
		after = ""
	}
	var last string
	for {
		start := time.Now()
		var frame bytes.Buffer
		to, text := out, ""
		if err := draw(&frame); err != nil {
			to, text = c.ErrOrStderr(), fmt.Sprintln("error:", printer.Plain(err.Error()))
		} else {
			text = before + frame.String() + after
		}
		if text != last && ctx.Err() == nil {
			if _, err := io.WriteString(to, text); err != nil {
				return err
			}
			last = text
		}
		// A large fleet is asked less often, so that watching takes at most a fifth of the time.
		if !loop.Sleep(ctx, clock.RealClock{}, max(500*time.Millisecond, 4*time.Since(start))) {
			return nil
		}
	}
}
