package resource

import (
	"cmp"
	"context"
	"errors"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/navarch-io/navarch/pkg/internal/command"
)

// listAndWatch uses a field selector for a named object, so that the watch also works if the object is created later.
func (o *getOptions) listAndWatch(_ context.Context, member *command.Reached) (listing, error) {
	wanted, selector := o.query.Wanted[0], o.query.Fields
	if wanted.Name != "" {
		selector = fields.OneTermEqualSelector("metadata.name", wanted.Name).String()
	}
	result := o.builder(o.scope.StreamFactory(member.Server), cmp.Or(wanted.Namespace, o.scope.Namespace)).FieldSelectorParam(selector).
		ResourceTypeOrNameArgs(true, wanted.Kind).SingleResourceType().Do()
	infos, err := result.Infos()
	if err != nil {
		return listing{}, err
	}
	first := piece{member: member.Name, kind: infos[0].Mapping.GroupVersionKind.GroupKind(), table: asTable(infos[0].Object)}
	changes, err := result.Watch(infos[0].ResourceVersion)
	if err != nil {
		return listing{}, err
	}
	return listing{pieces: []piece{first}, changes: changes}, nil
}

// watch goes on until it is interrupted, or every member's watch has ended.
func (o *getOptions) watch(ctx context.Context, show *getPrinter, tally *Tally) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	// Everything that prints is sent through this channel, so that only one step prints at a time.
	steps := make(chan func() error)
	send := func(step func() error) {
		select {
		case steps <- step:
		case <-ctx.Done():
		}
	}
	running := 1
	follow := func(found listing) {
		like := found.pieces[0]
		ended := errors.New("its watch has ended")
		defer found.changes.Stop()
		for event := range found.changes.ResultChan() {
			if event.Type == watch.Error {
				ended = errors.New("its watch has ended: " + apierrors.FromObject(event.Object).Error())
				break
			}
			change := like
			change.table = asTable(event.Object)
			if len(change.table.ColumnDefinitions) == 0 {
				change.table.ColumnDefinitions = like.table.ColumnDefinitions
			}
			send(func() error { return show.print([]piece{change}, event.Type) })
		}
		send(func() error { tally.Add(like.member, ended); running--; return nil })
	}
	go func() {
		for batch := range command.AskInBatches(ctx, &o.scope, o.listAndWatch) {
			send(func() error {
				for _, answer := range batch {
					if answer.Err == nil {
						running++
						go follow(answer.Value)
					}
				}
				if pieces := o.gather(ctx, batch, tally); !o.WatchOnly {
					return show.print(pieces, watch.Added)
				}
				return nil
			})
		}
		send(func() error { running--; return nil })
	}()
	for running > 0 {
		select {
		case <-ctx.Done():
			return nil
		case step := <-steps:
			if err := step(); err != nil {
				return err
			}
		}
	}
	return tally.Err()
}
