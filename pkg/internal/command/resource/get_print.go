package resource

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/cli-runtime/pkg/printers"
	"k8s.io/client-go/util/jsonpath"
	kubectlget "k8s.io/kubectl/pkg/cmd/get"

	"github.com/navarch-io/navarch/pkg/internal/hub/names"
)

// These annotations are added to printed objects, and are never stored.
const (
	clusterAnnotation = "navarch.io/cluster"
	sourceAnnotation  = "navarch.io/answered-by"
)

// getPrinter puts pieces through kubectl's printers.
type getPrinter struct {
	*getOptions
	out     io.Writer
	objects printers.ResourcePrinter
	printed bool

	// open is the table that was printed last. More objects of its kind are appended to it.
	open    *section
	columns interface {
		io.Writer
		Flush() error
	}
}

// newPrinter checks the flags that say how to print.
func newPrinter(o *getOptions, out io.Writer) (*getPrinter, error) {
	format, template := *o.PrintFlags.OutputFormat, *o.PrintFlags.TemplateFlags.TemplateArgument
	o.IsHumanReadablePrinter = format == "" && template == "" || format == "wide"
	path, err := kubectlget.RelaxedJSONPathExpression(o.sortBy())
	if err = cmp.Or(err, jsonpath.New("").Parse(path)); err != nil {
		return nil, fmt.Errorf("--sort-by: %w", err)
	}
	objects, err := o.PrintFlags.ToPrinter()
	if custom, ok := objects.(*kubectlget.CustomColumnsPrinter); ok && err == nil {
		cluster := kubectlget.Column{Header: "CLUSTER", FieldSpec: "{.metadata.annotations." + strings.ReplaceAll(clusterAnnotation, ".", `\.`) + "}"}
		custom.Columns = slices.Insert(custom.Columns, 0, cluster)
	}
	return &getPrinter{getOptions: o, out: out, objects: objects}, err
}

// print shows some pieces. event is empty unless they come from a watch.
func (p *getPrinter) print(pieces []piece, event watch.EventType) error {
	if !p.IsHumanReadablePrinter {
		return p.printObjects(pieces, event)
	}
	pieces = slices.DeleteFunc(pieces, func(one piece) bool { return len(one.table.Rows) == 0 })
	severalKinds := slices.ContainsFunc(pieces, func(one piece) bool { return one.kind != pieces[0].kind }) ||
		slices.ContainsFunc(p.query.Wanted, func(w Wanted) bool { return w.Kind != p.query.Wanted[0].Kind || w.Kind == "all" })
	for len(pieces) > 0 {
		if p.open == nil || !p.open.takes(pieces[0]) {
			if err := p.begin(pieces[0], severalKinds); err != nil {
				return err
			}
		}
		var table *metav1.Table
		table, pieces = p.open.merge(pieces)
		if err := cmp.Or(p.open.printer.PrintObj(p.wrapped(table, event), p.columns), p.columns.Flush()); err != nil {
			return err
		}
		p.printed = true
	}
	return nil
}

func (p *getPrinter) begin(first piece, withKind bool) error {
	if p.printed && !*p.PrintFlags.NoHeaders {
		fmt.Fprintln(p.out)
	}
	flags := p.PrintFlags.Copy()
	flags.SetKind(first.kind)
	if withKind {
		_ = flags.EnsureWithKind()
	}
	tables, err := flags.ToPrinter()
	p.columns = printers.GetNewTabWriter(p.out)
	p.open = &section{kind: first.kind, fromHub: first.fromHub, printer: p.sorted(tables), withNamespace: p.query.SpansNamespaces() && namespaceOf(first.table.Rows[0]) != ""}
	return err
}

func (p *getPrinter) printObjects(pieces []piece, event watch.EventType) error {
	list := &unstructured.UnstructuredList{Object: map[string]any{"apiVersion": "v1", "kind": "List", "metadata": map[string]any{"resourceVersion": ""}}}
	for _, one := range pieces {
		for _, row := range one.table.Rows {
			object := row.Object.Object.(*unstructured.Unstructured)
			names.Annotate(object, clusterAnnotation, one.member)
			if one.fromHub {
				names.Annotate(object, sourceAnnotation, "hub")
			}
			list.Items = append(list.Items, *object)
		}
	}
	// Whether the output is one object or a List depends only on the command line, and not on how many members have the object.
	single := len(p.scope.Only) == 1 && len(p.query.Wanted) == 1 && p.query.Wanted[0].Name != ""
	if event == "" && !single {
		return p.sorted(p.objects).PrintObj(list, p.out)
	}
	for i := range list.Items {
		if err := p.objects.PrintObj(p.wrapped(&list.Items[i], event), p.out); err != nil {
			return err
		}
	}
	return nil
}

func (p *getPrinter) sorted(delegate printers.ResourcePrinter) printers.ResourcePrinter {
	if p.sortBy() == "" {
		return delegate
	}
	return &kubectlget.SortingPrinter{Delegate: delegate, SortField: p.sortBy()}
}

func (p *getPrinter) wrapped(object runtime.Object, event watch.EventType) runtime.Object {
	if !p.OutputWatchEvents {
		return object
	}
	return &metav1.WatchEvent{Type: string(event), Object: runtime.RawExtension{Object: object}}
}

// section is the table of one kind, across members.
type section struct {
	kind                   schema.GroupKind
	fromHub, withNamespace bool
	printer                printers.ResourcePrinter
	// columns are all that members have given so far. They differ between versions of Kubernetes, and of a CRD.
	columns []metav1.TableColumnDefinition
}

func (s *section) takes(one piece) bool { return one.kind == s.kind && one.fromHub == s.fromHub }

// merge makes one table of the pieces that belong here, and returns the others.
func (s *section) merge(pieces []piece) (table *metav1.Table, others []piece) {
	index := func(columns []metav1.TableColumnDefinition, name string) int {
		return slices.IndexFunc(columns, func(c metav1.TableColumnDefinition) bool { return c.Name == name })
	}
	var own []piece
	for _, one := range pieces {
		if !s.takes(one) {
			others = append(others, one)
			continue
		}
		own = append(own, one)
		for _, column := range one.table.ColumnDefinitions {
			if index(s.columns, column.Name) < 0 {
				s.columns = append(s.columns, column)
			}
		}
	}

	lead := []metav1.TableColumnDefinition{{Name: "Cluster"}}
	if s.withNamespace {
		lead = append(lead, metav1.TableColumnDefinition{Name: "Namespace"})
	}
	table = &metav1.Table{ColumnDefinitions: slices.Concat(lead, s.columns)}
	for _, one := range own {
		for _, row := range one.table.Rows {
			cells := []any{one.member, namespaceOf(row)}[:len(lead)]
			for _, column := range s.columns {
				if i := index(one.table.ColumnDefinitions, column.Name); i >= 0 && i < len(row.Cells) {
					cells = append(cells, row.Cells[i])
				} else {
					cells = append(cells, "<unknown>")
				}
			}
			table.Rows = append(table.Rows, metav1.TableRow{Cells: cells, Object: row.Object})
		}
	}
	return table, others
}

func namespaceOf(row metav1.TableRow) string {
	if object, ok := row.Object.Object.(metav1.Object); ok {
		return object.GetNamespace()
	}
	return ""
}
