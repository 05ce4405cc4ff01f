package resource

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/cli-runtime/pkg/printers"
)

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
