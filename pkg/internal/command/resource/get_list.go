package resource

import (
	"cmp"
	"context"
	"errors"
	"io"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/duration"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/cli-runtime/pkg/printers"
	"k8s.io/cli-runtime/pkg/resource"
	"k8s.io/client-go/rest"
	kubectlget "k8s.io/kubectl/pkg/cmd/get"
	cmdutil "k8s.io/kubectl/pkg/cmd/util"

	"github.com/navarch-io/navarch/pkg/internal/command"
)

// nameColumn has the type and format by which kubectl's printer finds where to put a kind.
var nameColumn = metav1.TableColumnDefinition{Name: "Name", Type: "string", Format: "name"}

// piece is some objects of one kind in one member.
type piece struct {
	member string
	kind   schema.GroupKind
	// fromHub is set if the hub has answered for the member.
	fromHub bool
	// table has a row for each object. The rows hold only metadata, unless whole objects were requested.
	table *metav1.Table
}

// listing is one member's answer.
type listing struct {
	pieces []piece
	// changes is the watch that follows the list. It is nil without --watch.
	changes watch.Interface
}

func (o *getOptions) builder(f cmdutil.Factory, namespace string) *resource.Builder {
	return f.NewBuilder().Unstructured().NamespaceParam(namespace).DefaultNamespace().AllNamespaces(o.query.AllNamespaces).
		LabelSelectorParam(o.query.Labels).TransformRequests(func(request *rest.Request) {
		if !o.IsHumanReadablePrinter {
			return
		}
		request.SetHeader("Accept", "application/json;as=Table;v=v1;g=meta.k8s.io,application/json")
		if o.sortBy() != "" {
			request.Param("includeObject", "Object")
		}
	})
}

func (o *getOptions) list(_ context.Context, member *command.Reached) (found listing, _ error) {
	factory := o.scope.Factory(member.Server)
	err := o.query.Each(o.scope.Namespace, func(namespace string, args []string) error {
		infos, err := o.builder(factory, namespace).FieldSelectorParam(o.query.Fields).Subresource(o.Subresource).
			RequestChunksOf(o.ChunkSize).ResourceTypeOrNameArgs(true, args...).ContinueOnError().Latest().Flatten().Do().Infos()
		for _, info := range infos {
			found.pieces = append(found.pieces, piece{member: member.Name, kind: info.Mapping.GroupVersionKind.GroupKind(), table: asTable(info.Object)})
		}
		return err
	})
	return found, err
}

// asTable returns the server's table, or builds one if the server sent objects.
func asTable(answer runtime.Object) (table *metav1.Table) {
	decoder := &kubectlget.TablePrinter{Delegate: printers.ResourcePrinterFunc(func(decoded runtime.Object, _ io.Writer) error {
		table, _ = decoded.(*metav1.Table)
		return nil
	})}
	_ = decoder.PrintObj(answer, io.Discard)
	if table != nil {
		return table
	}
	table = &metav1.Table{ColumnDefinitions: []metav1.TableColumnDefinition{nameColumn, {Name: "Age"}}}
	add := func(object *unstructured.Unstructured) {
		table.Rows = append(table.Rows, row(object, age(object)))
	}
	switch answer := answer.(type) {
	case *unstructured.Unstructured:
		add(answer)
	case *unstructured.UnstructuredList:
		for i := range answer.Items {
			add(&answer.Items[i])
		}
	}
	return table
}

// knownPieces uses generic columns, because only a member's API server knows the columns of each kind.
func knownPieces(member string, all []Known) (pieces []piece) {
	columns := []metav1.TableColumnDefinition{nameColumn, {Name: "Applied"}, {Name: "Health"}, {Name: "Sent"}, {Name: "Work", Priority: 1}}
	for _, known := range all {
		applied := metav1.ConditionUnknown
		if known.Applied != nil {
			applied = known.Applied.Status
		}
		pieces = append(pieces, piece{member: member, kind: known.Object.GroupVersionKind().GroupKind(), fromHub: true, table: &metav1.Table{
			ColumnDefinitions: columns, Rows: []metav1.TableRow{row(known.Object, string(applied), string(known.Health), age(known.Work), known.Work.Name)},
		}})
	}
	return pieces
}

func row(object *unstructured.Unstructured, cells ...any) metav1.TableRow {
	return metav1.TableRow{Cells: slices.Insert(cells, 0, any(object.GetName())), Object: runtime.RawExtension{Object: object}}
}

func age(object metav1.Object) string {
	return duration.HumanDuration(time.Since(object.GetCreationTimestamp().Time))
}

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
