package status

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"

	"github.com/navarch-io/navarch/pkg/internal/command"
	"github.com/navarch-io/navarch/pkg/internal/hub/server"
	"github.com/navarch-io/navarch/pkg/internal/kube/printer"
)

type screen[T any] struct {
	api    *server.Server
	read   func(context.Context) (T, error)
	print  func(io.Writer, T) error
	format command.Format
	out    io.Writer
}

func (s screen[T]) show(c *cobra.Command, watch bool) error {
	if watch {
		return s.follow(c.Context(), c.ErrOrStderr())
	}
	return s.draw(c.Context(), s.out)
}

func (s screen[T]) draw(ctx context.Context, out io.Writer) error {
	found, err := s.read(ctx)
	if err != nil {
		return s.api.Explain(err)
	}
	return command.Show(s.format, out, found, s.print)
}

// follow prints errors and continues, because the user may be waiting for the hub to restart or for the object to appear.
func (s screen[T]) follow(ctx context.Context, errOut io.Writer) error {
	before, after := "", "\n"
	switch {
	case s.format == "" && printer.IsTerminal(s.out):
		before, after = printer.ClearScreen, ""
	case s.format == "yaml":
		before, after = "---\n", ""
	case s.format == "json":
		after = ""
	}
	var last string
	for {
		start := time.Now()
		var frame bytes.Buffer
		to, text := s.out, ""
		if err := s.draw(ctx, &frame); err != nil {
			to, text = errOut, fmt.Sprintln("error:", printer.Plain(err.Error()))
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
