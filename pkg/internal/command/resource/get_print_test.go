package resource

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

var _ = Describe("A section", func() {
	It("lines up by name the columns of members whose versions differ", func() {
		from := func(member string, cells []any, columns ...string) piece {
			table := &metav1.Table{Rows: []metav1.TableRow{{Cells: cells}}}
			for _, name := range columns {
				table.ColumnDefinitions = append(table.ColumnDefinitions, metav1.TableColumnDefinition{Name: name})
			}
			return piece{member: member, table: table}
		}
		pulled := piece{fromHub: true}
		table, others := new(section).merge([]piece{from("old", []any{"a", "1d"}, "Name", "Age"), pulled, from("new", []any{"b", "Done", "2d"}, "Name", "Status", "Age")})
		Expect(table.Rows).To(HaveExactElements(HaveField("Cells", []any{"old", "a", "1d", "<unknown>"}), HaveField("Cells", []any{"new", "b", "2d", "Done"})))
		Expect(others).To(Equal([]piece{pulled}))
	})
})
