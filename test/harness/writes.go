package harness

import (
	"context"
	"regexp"
	"strconv"

	"github.com/onsi/ginkgo/v2"
	"github.com/onsi/gomega"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
)

var writeCount = regexp.MustCompile(`(?m)^apiserver_request_total\{.*,resource="([^"]+)",scope="resource",.*verb="(?:POST|PUT|PATCH|APPLY|DELETE)".*\} (\S+)$`)

// Writes is an API server's own count of write requests, by resource, whether or not they changed anything.
// Deleting a collection is left out: Kubernetes does that for each kind whenever an earlier spec's namespace goes.
func Writes(ctx context.Context, server *rest.Config) map[string]int {
	ginkgo.GinkgoHelper()
	metrics, err := kubernetes.NewForConfigOrDie(server).RESTClient().Get().AbsPath("/metrics").DoRaw(ctx)
	gomega.Expect(err).NotTo(gomega.HaveOccurred())
	counts := map[string]int{}
	for _, line := range writeCount.FindAllStringSubmatch(string(metrics), -1) {
		count, err := strconv.ParseFloat(line[2], 64)
		gomega.Expect(err).NotTo(gomega.HaveOccurred())
		counts[line[1]] += int(count)
	}
	return counts
}
