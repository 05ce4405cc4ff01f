//go:build browser

package ui

import (
	"context"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"regexp"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/navarch-io/navarch/test/harness"
	"github.com/navarch-io/navarch/test/harness/testfleet"
	"github.com/navarch-io/navarch/test/monitoring"
)

var _ = It("fires each alert for what it is about, and none while all is well", func(ctx SpecContext) {
	Expect(harness.Run(ctx, nil, "promtool", "test", "rules", "../monitoring/alerts.yaml").OK()).To(ContainSubstring("SUCCESS"))
})

// queryPrometheus has a Prometheus scrape the manager of a fleet that is well and has seen some use, and asks it every query.
func queryPrometheus(ctx context.Context, f *testfleet.Fleet) {
	target := regexp.MustCompile(`"bindAddress":"(127\.0\.0\.1:\d+)"`).FindSubmatch([]byte(f.ManagerLog()))
	Expect(target).NotTo(BeNil())
	dir := GinkgoT().TempDir()
	Expect(os.WriteFile(dir+"/config.yaml", fmt.Appendf(nil,
		`scrape_configs: [{job_name: navarch-manager, scrape_interval: 1s, static_configs: [{targets: [%q]}]}]`, target[1]), 0o600)).To(Succeed())
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	Expect(err).NotTo(HaveOccurred())
	address := listener.Addr().String()
	Expect(listener.Close()).To(Succeed())
	harness.Run(ctx, nil, "prometheus", "--config.file="+dir+"/config.yaml", "--storage.tsdb.path="+dir, "--web.listen-address="+address).Start()

	ask := func(expr string) ([]any, error) {
		expr = strings.NewReplacer("$job", "navarch-manager", "$member", ".*", "$__rate_interval", "1m").Replace(expr)
		request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+address+"/api/v1/query?query="+url.QueryEscape(expr), nil)
		Expect(err).NotTo(HaveOccurred())
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			return nil, err
		}
		defer response.Body.Close()
		var reply struct {
			Error string
			Data  struct{ Result []any }
		}
		if err = json.NewDecoder(response.Body).Decode(&reply); reply.Error != "" {
			err = StopTrying(reply.Error)
		}
		return reply.Data.Result, err
	}
	Eventually(ask).WithArguments(`rate(process_cpu_seconds_total[1m])`).ShouldNot(BeEmpty())

	queries, err := monitoring.Queries("../../monitoring")
	Expect(err).NotTo(HaveOccurred())
	var found []string
	for _, query := range queries {
		series, err := ask(query.Expr)
		Expect(err).NotTo(HaveOccurred(), query.Name)
		if query.Alert && len(series) > 0 {
			found = append(found, query.Name+" would fire")
		} else if !query.Alert && len(series) == 0 {
			found = append(found, query.Name+" is empty")
		}
	}
	// A sandbox has no certificates to keep, and this one has evicted nothing.
	Expect(found).To(ConsistOf("First certificate runs out in is empty", "Evictions is empty"))
}
