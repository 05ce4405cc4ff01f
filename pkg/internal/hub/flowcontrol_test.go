package hub_test

import (
	"net/http"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	flowcontrolv1 "k8s.io/api/flowcontrol/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/navarch-io/navarch/pkg/internal/hub/names"
)

var _ = Describe("An installed hub", func() {
	const (
		works       = "/apis/work.karmada.io/v1alpha1/namespaces/karmada-es-east/works"
		deployments = "/apis/apps/v1/namespaces/shop/deployments"
		leases      = "/apis/coordination.k8s.io/v1/namespaces/"
		agent       = "navarch:agent:east:abc"
	)

	// A server classifies a request before it authorizes it, so these users need no rights.
	DescribeTable("gives a request its priority level", func(ctx SpecContext, user, group, method, path, want string) {
		config := rest.CopyConfig(api.Config)
		config.Impersonate = rest.ImpersonationConfig{UserName: user, Groups: strings.Fields(group)}
		httpClient, err := rest.HTTPClientFor(config)
		Expect(err).NotTo(HaveOccurred())
		var level flowcontrolv1.PriorityLevelConfiguration
		Expect(api.Get(ctx, client.ObjectKey{Name: want}, &level)).To(Succeed())
		request, err := http.NewRequestWithContext(ctx, method, config.Host+path, nil)
		Expect(err).NotTo(HaveOccurred())

		Eventually(ctx, func(g Gomega) {
			response, err := httpClient.Do(request)
			g.Expect(err).NotTo(HaveOccurred())
			g.Expect(response.Body.Close()).To(Succeed())
			g.Expect(response).To(HaveHTTPHeaderWithValue(flowcontrolv1.ResponseHeaderMatchedPriorityLevelConfigurationUID, string(level.UID)))
		}).Should(Succeed())
	},
		Entry("the manager's write of a Work", "navarch:manager", "", "PUT", works+"/a", "navarch-manager"),
		Entry("the manager's discovery", "navarch:manager", "", "GET", "/apis", "navarch-manager"),
		Entry("an agent's list of Works", agent, "", "GET", works, "navarch-agents"),
		Entry("an agent's report", agent, "", "PUT", works+"/a/status", "navarch-agents"),
		Entry("an agent's heartbeat", agent, "", "PUT", leases+names.DefaultClusterNamespace+"/leases/east", "navarch-agents"),
		Entry("the Cluster status of an agent with a supplied kubeconfig", "system:serviceaccount:fleet:east", "", "PUT",
			"/apis/cluster.karmada.io/v1alpha1/clusters/east/status", "navarch-agents"),
		Entry("a tenant's template", "alice", "navarch:tenants", "POST", deployments, "navarch-tenants"),
		Entry("a tenant's request for Works", "alice", "navarch:tenants", "GET", works, "navarch-tenants"),
		Entry("another user's, as before", "bob", "", "POST", deployments, "global-default"),
		Entry("the garbage collector's, as before", "system:kube-controller-manager", "", "GET", works, "workload-high"),
		Entry("a kubelet's heartbeat, as before", "system:node:a", "system:nodes", "PUT", leases+"kube-node-lease/leases/a", "node-high"),
	)
})
