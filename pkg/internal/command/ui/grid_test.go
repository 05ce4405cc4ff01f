package ui

import (
	"context"
	"fmt"
	"net/url"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/report/view"
)

var _ = Describe("The grid", func() {
	// web0 to web119 are in shop and in turn in north and south. Every tenth needs attention.
	get := func(ctx context.Context, query string) (any, error) {
		s := &snapshot{}
		for i := range 120 {
			object := names.Ref{Kind: "Deployment", Namespace: "shop", Name: fmt.Sprint("web", i)}
			s.rows = append(s.rows, row{
				ref: ref(object), title: object.String(), Attention: i%10 == 0, Cells: []cell{{Copy: view.Copy{Name: []string{"north", "south"}[i%2]}}},
			})
		}
		values, err := url.ParseQuery(query)
		Expect(err).NotTo(HaveOccurred())
		return gridView(ctx, s, values)
	}

	DescribeTable("filters and pages", func(ctx SpecContext, query string, matching, page, rows int) {
		Expect(get(ctx, query)).To(And(HaveField("Total", 120), HaveField("Matching", matching), HaveField("Page", page), HaveField("Rows", HaveLen(rows))))
	},
		Entry(nil, "", 120, 1, 50),
		Entry(nil, "page=3", 120, 3, 20),
		Entry(nil, "page=9223372036854775807", 120, 3, 20),
		Entry(nil, "page=-1", 120, 1, 50),
		Entry(nil, "q=WEB11+deploy", 11, 1, 11),
		Entry(nil, "q=deployment/web11", 11, 1, 11),
		Entry(nil, "q=deploy/web119", 1, 1, 1),
		Entry(nil, "q=deployments.apps/web119", 1, 1, 1),
		Entry(nil, "q=shop/web119", 1, 1, 1),
		Entry(nil, "q=service/web119", 0, 1, 0),
		Entry(nil, "q=.*", 0, 1, 0),
		Entry(nil, "member=south&page=2", 60, 2, 10),
		Entry(nil, "member=south&show=attention", 0, 1, 0),
		Entry(nil, "namespace=shop&kind=Deployment&show=attention", 12, 1, 12),
		Entry(nil, "namespace=sho", 0, 1, 0),
	)

	It("names what is wrong with a query", func(ctx SpecContext) {
		Expect(get(ctx, "page=two")).Error().To(MatchError(`the page is "two": give a number`))
		Expect(get(ctx, "show=all")).Error().To(MatchError(ContainSubstring("use attention, drifted, rollouts or unselected")))
	})
})
