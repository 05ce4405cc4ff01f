package harness

import (
	"context"
	"regexp"
	"strconv"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
)

// Writes is an API server's own count of write requests, by resource, whether or not they changed anything.
// It leaves out deletions of collections, which Kubernetes makes for every kind when an earlier spec's namespace is deleted.
func Writes(ctx context.Context, server *rest.Config) map[string]int {
	GinkgoHelper()
	return requests(ctx, server, "POST|PUT|PATCH|APPLY|DELETE")
}

// Applies is like Writes, but counts only server-side applies. The clean-up of earlier specs makes none.
func Applies(ctx context.Context, server *rest.Config) map[string]int {
	GinkgoHelper()
	return requests(ctx, server, "APPLY")
}

func requests(ctx context.Context, server *rest.Config, verbs string) map[string]int {
	GinkgoHelper()
	counter := regexp.MustCompile(`(?m)^apiserver_request_total\{.*,resource="([^"]+)",scope="resource",.*verb="(?:` + verbs + `)".*\} (\S+)$`)
	metrics, err := kubernetes.NewForConfigOrDie(server).RESTClient().Get().AbsPath("/metrics").DoRaw(ctx)
	Expect(err).NotTo(HaveOccurred())
	counts := map[string]int{}
	for _, line := range counter.FindAllStringSubmatch(string(metrics), -1) {
		count, err := strconv.ParseFloat(line[2], 64)
		Expect(err).NotTo(HaveOccurred())
		counts[line[1]] += int(count)
	}
	return counts
}
