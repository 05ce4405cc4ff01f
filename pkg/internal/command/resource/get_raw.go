package resource

import (
	"cmp"
	"context"
	"errors"
	"io"

	"github.com/navarch-io/navarch/pkg/internal/command"
)

// raw streams each member's response for a path. With a single member the lines get no prefix, so that another program can read them.
func (o *getOptions) raw(ctx context.Context, args []string, out, errOut io.Writer) error {
	if len(args) > 0 || o.query.HasFiles() || o.query.Labels != "" || o.query.Fields != "" {
		return errors.New("--raw takes only a path: leave out arguments, files and selectors")
	}
	if err := o.Validate(); err != nil {
		return err
	}
	if err := o.scope.Open(ctx); err != nil {
		return err
	}
	lines, tally := NewLines(out), &Tally{Out: errOut, IgnoreAbsent: o.IgnoreNotFound}
	tally.run(ctx, &o.scope, func(ctx context.Context, member *command.Reached) error {
		typed, err := o.scope.StreamFactory(member.Server).KubernetesClientSet()
		if err != nil {
			return err
		}
		body, err := typed.RESTClient().Get().RequestURI(o.Raw).Stream(ctx)
		if err != nil {
			return err
		}
		defer body.Close()
		if len(o.scope.Only) == 1 {
			_, err = io.Copy(out, body)
			return err
		}
		prefixed := lines.From(member.Name, member.Name)
		_, err = io.Copy(prefixed, body)
		return cmp.Or(err, prefixed.Close())
	})
	return cmp.Or(ctx.Err(), tally.Err())
}
