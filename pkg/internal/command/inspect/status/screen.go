package status

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"

	"github.com/navarch-io/navarch/pkg/internal/command"
	"github.com/navarch-io/navarch/pkg/internal/kube/printer"
)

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
		select {
		case <-ctx.Done():
			return nil
		// A large fleet is asked less often, so that watching takes at most a fifth of the time.
		case <-time.After(max(500*time.Millisecond, 4*time.Since(start))):
		}
	}
}
