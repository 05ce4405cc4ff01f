package manager

import (
	"regexp"
	"slices"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/prometheus/client_golang/prometheus"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	"github.com/navarch-io/navarch/pkg/internal/install/chart"
	"github.com/navarch-io/navarch/test/monitoring"
)

// declared has the labels of every metric in the registries that are served, also of those with no sample yet.
func declared() map[string][]string {
	upkeep := prometheus.NewRegistry()
	chart.NewKeeper(nil, "", "", upkeep)
	descriptions := make(chan *prometheus.Desc)
	go func() {
		defer close(descriptions)
		metrics.Registry.(prometheus.Collector).Describe(descriptions)
		upkeep.Describe(descriptions)
	}()
	all := map[string][]string{}
	parts := regexp.MustCompile(`(?s)fqName: "(\w+)".*variableLabels: \{(.*?)\}`)
	for description := range descriptions {
		found := parts.FindStringSubmatch(description.String())
		all[found[1]] = strings.Split(found[2], ",")
	}
	return all
}

var _ = Describe("The Grafana dashboard and the alert rules", func() {
	captures := func(pattern, text string) (all []string) {
		for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
			all = append(all, strings.Split(match[1], ", ")...)
		}
		return all
	}

	It("use only metrics that the manager has, and labels that those have", func() {
		queries, err := monitoring.Queries("../../monitoring")
		Expect(err).NotTo(HaveOccurred())
		Expect(queries).To(And(ContainElement(HaveField("Alert", true)), ContainElement(HaveField("Alert", false))))
		known := declared()
		for _, query := range queries {
			// Prometheus adds these.
			labels := []string{"job", "instance", "namespace"}
			// Every selector names the job, as other programs have metrics of the same names.
			series := captures(`(\w+)\{job=`, query.Expr)
			Expect(series).NotTo(BeEmpty(), query.Name)
			rest := regexp.MustCompile(`\w+\{job=.*?\}|\[.*?\]|by \(.*?\)|\w+\(`).ReplaceAllString(query.Expr, "")
			Expect(rest).NotTo(ContainSubstring("_"), "%s has a metric with no job", query.Name)
			for _, name := range series {
				if histogram, ok := strings.CutSuffix(name, "_bucket"); ok {
					name, labels = histogram, append(labels, "le")
				}
				name = strings.TrimSuffix(name, "_count")
				Expect(known[name]).NotTo(BeNil(), "%s reads %s, which the manager does not have", query.Name, name)
				labels = append(labels, known[name]...)
			}
			used := slices.Concat(captures(`(\w+)(?:=|=~|!=)"`, query.Expr), captures(`by \(([^)]+)\)`, query.Expr), captures(`\{\{ ?(?:\$labels\.)?(\w+)`, query.Text))
			for _, label := range used {
				Expect(labels).To(ContainElement(label), query.Name)
			}
		}
	})
})
