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
	copyAnswer := func(ctx context.Context, member *command.Reached) (none struct{}, _ error) {
		typed, err := o.scope.StreamFactory(member.Server).KubernetesClientSet()
		if err != nil {
			return none, err
		}
		body, err := typed.RESTClient().Get().RequestURI(o.Raw).Stream(ctx)
		if err != nil {
			return none, err
		}
		defer body.Close()
		if len(o.scope.Only) == 1 {
			_, err = io.Copy(out, body)
			return none, err
		}
		prefixed := lines.From(member.Name, member.Name)
		_, err = io.Copy(prefixed, body)
		return none, cmp.Or(err, prefixed.Close())
	}
	for batch := range command.AskInBatches(ctx, &o.scope, copyAnswer) {
		for _, answer := range batch {
			tally.Add(answer.Cluster.Name, answer.Err)
		}
	}
	return cmp.Or(ctx.Err(), tally.Err())
}
