// Package status is `navarch status`. It reads only the hub, and a tenant's rights are enough.
package status

import (
	"bytes"
	"context"
	"errors"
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

// The exit codes for --exit-code are like those of `navarch diff`.
const (
	unhealthy = 1
	unknown   = 2
)

type options struct {
	format          command.Format
	watch, exitCode bool

	heartbeat view.Heartbeat
	// attention and warning are from the last reading.
	attention bool
	warning   string
}

// NewCommand returns the command.
func NewCommand(flags command.Flags) *cobra.Command {
	var o options
	c := &cobra.Command{
		Use:   "status [KIND/NAME]",
		Short: "Show the members and their problems, or the placement and health of one object",
		Long: "Show the members and their problems, or the placement and health of one object. Problems that have one cause are shown once, with the next step.\n" +
			"With --exit-code, the exit code is 0 if all is well, 1 if there is a problem, and 2 if the status cannot be read or may be out of date.",
		Example: "  navarch status\n  navarch status -n shop --exit-code\n  navarch status deployment/web -n shop --watch",
		RunE: func(c *cobra.Command, args []string) error {
			switch err := o.run(c, flags, args); {
			case !o.exitCode:
				return err
			case err != nil || o.warning != "":
				return command.Exit{Code: unknown, Err: err}
			case o.attention:
				return command.Exit{Code: unhealthy}
			}
			return nil
		},
	}
	command.ExitOnFlagError(c, unknown)
	o.format.Add(c)
	c.Flags().BoolVarP(&o.watch, "watch", "w", false, "Keep running, and print the status again whenever it changes")
	c.Flags().BoolVar(&o.exitCode, "exit-code", false, "Exit with 1 if there is a problem, and with 2 if that is not known")
	return c
}

func (o *options) run(c *cobra.Command, flags command.Flags, args []string) error {
	if err := cobra.MaximumNArgs(2)(c, args); err != nil {
		return err
	}
	if o.watch && o.exitCode {
		return errors.New("--watch does not end, so it has no exit code: leave out --watch or --exit-code")
	}
	if len(args) > 0 {
		api, target, err := flags.Object(c.Context(), args)
		if err != nil {
			return err
		}
		return show(c, o.format, o.watch, printObject, func(ctx context.Context) (*view.Object, error) {
			o.warning = o.heartbeat.Warning(ctx, api)
			object, err := view.ReadObject(ctx, api, target.Ref, target.Version)
			if err == nil {
				object.Warning, o.attention = o.warning, object.NeedsAttention()
			}
			return object, api.Explain(err)
		})
	}
	api, err := flags.Installed(c.Context())
	if err != nil {
		return err
	}
	var reader view.FleetReader
	reader.Namespace, reader.Chosen, err = flags.ToRawKubeConfigLoader().Namespace()
	if err != nil {
		return err
	}
	return show(c, o.format, o.watch, printFleet, func(ctx context.Context) (*view.Fleet, error) {
		o.warning = o.heartbeat.Warning(ctx, api)
		fleet, err := reader.Read(ctx, api)
		if err == nil {
			fleet.Warning, o.attention = o.warning, len(fleet.Problems) > 0
		}
		return fleet, api.Explain(err)
	})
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
