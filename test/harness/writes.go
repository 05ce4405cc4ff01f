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

// Writes is an API server's own count of write requests, by resource, whether or not they changed anything.
// Deleting a collection is left out: Kubernetes does that for each kind whenever an earlier spec's namespace goes.
func Writes(ctx context.Context, server *rest.Config) map[string]int {
	ginkgo.GinkgoHelper()
	return requests(ctx, server, "POST|PUT|PATCH|APPLY|DELETE")
}

// Applies is Writes for server-side applies alone, which the removal of an earlier spec's objects does not add to.
func Applies(ctx context.Context, server *rest.Config) map[string]int {
	ginkgo.GinkgoHelper()
	return requests(ctx, server, "APPLY")
}

func requests(ctx context.Context, server *rest.Config, verbs string) map[string]int {
	ginkgo.GinkgoHelper()
	counter := regexp.MustCompile(`(?m)^apiserver_request_total\{.*,resource="([^"]+)",scope="resource",.*verb="(?:` + verbs + `)".*\} (\S+)$`)
	metrics, err := kubernetes.NewForConfigOrDie(server).RESTClient().Get().AbsPath("/metrics").DoRaw(ctx)
	gomega.Expect(err).NotTo(gomega.HaveOccurred())
	counts := map[string]int{}
	for _, line := range counter.FindAllStringSubmatch(string(metrics), -1) {
		count, err := strconv.ParseFloat(line[2], 64)
		gomega.Expect(err).NotTo(gomega.HaveOccurred())
		counts[line[1]] += int(count)
	}
	return counts
}
