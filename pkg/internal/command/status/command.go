// Package status is `navarch status`. It reads the hub alone, and makes do with a tenant's rights.
package status

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/navarch-io/navarch/pkg/internal/command"
	"github.com/navarch-io/navarch/pkg/internal/server"
)

// report is what one look at the hub found.
type report interface{ print(io.Writer) error }

// NewCommand returns the command.
func NewCommand(flags command.Flags) *cobra.Command {
	var format command.Format
	var watch bool
	c := &cobra.Command{
		Use:     "status [KIND/NAME]",
		Short:   "Show the members and what is unhealthy, or where one object is and how it fares",
		Example: "  navarch status\n  navarch status deployment/web -n shop --watch",
		Args:    cobra.MaximumNArgs(2),
		RunE: func(c *cobra.Command, args []string) error {
			kind, name, err := command.KindAndName(args)
			if err != nil && len(args) > 0 {
				return err
			}
			api, err := flags.Installed(c.Context())
			if err != nil {
				return err
			}
			namespace, chosen, err := flags.ToRawKubeConfigLoader().Namespace()
			if err != nil {
				return err
			}
			look := func(ctx context.Context) (report, error) { return readFleet(ctx, api, namespace, chosen) }
			if name != "" {
				target, err := command.Resolve(api, kind, namespace, name)
				if err != nil {
					return err
				}
				look = func(ctx context.Context) (report, error) { return readObject(ctx, api, target) }
			}
			s := screen{api: api, look: look, format: format, out: c.OutOrStdout()}
			if watch {
				return s.follow(c.Context(), c.ErrOrStderr())
			}
			return s.draw(c.Context(), s.out)
		},
	}
	format.Add(c)
	c.Flags().BoolVarP(&watch, "watch", "w", false, "Keep showing it as it changes")
	return c
}

type screen struct {
	api    *server.Server
	look   func(context.Context) (report, error)
	format command.Format
	out    io.Writer
}

func (s screen) draw(ctx context.Context, out io.Writer) error {
	found, err := s.look(ctx)
	switch {
	case err != nil:
		return s.api.Explain(err)
	case s.format != "":
		return s.format.Print(out, found)
	}
	return found.print(out)
}

// follow outlasts errors: the hub restarting, or the object not being there yet, is what one watches for.
func (s screen) follow(ctx context.Context, errOut io.Writer) error {
	before, after := "", "\n"
	if file, ok := s.out.(*os.File); ok && s.format == "" && term.IsTerminal(int(file.Fd())) {
		before, after = "\x1b[H\x1b[2J", ""
	} else if s.format == "yaml" {
		before, after = "---\n", ""
	} else if s.format == "json" {
		after = ""
	}
	var last string
	for {
		start := time.Now()
		var frame bytes.Buffer
		to, text := s.out, ""
		if err := s.draw(ctx, &frame); err != nil {
			to, text = errOut, fmt.Sprintln("error:", command.Plain(err.Error()))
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
