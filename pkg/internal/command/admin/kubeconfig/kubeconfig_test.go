package kubeconfig

import (
	"os/exec"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
)

var _ = DescribeTable("Flags that are refused",
	func(edit func(*options), message string) {
		o := options{role: tenant, user: "Zoë O'Neil", forNamespace: "shop", ttl: maxTTL, address: "https://[fd00::1]:443"}
		Expect(o.check()).To(Succeed())
		edit(&o)
		Expect(o.check()).To(MatchError(ContainSubstring(message)))
	},
	Entry("an unknown role", func(o *options) { o.role = "root" }, "admin, tenant or viewer"),
	Entry("a tenant with no name", func(o *options) { o.user = "" }, "--name"),
	Entry("a tenant with no namespace", func(o *options) { o.forNamespace = "" }, "--for-namespace"),
	Entry("an unknown Pod Security level", func(o *options) { o.podSecurity = "strict" }, "choose baseline"),
	Entry("a Pod Security level for a viewer", func(o *options) { o.role, o.podSecurity = viewer, restricted }, "add --role tenant"),
	Entry("a tenant in a namespace whose labels reach no member", func(o *options) { o.forNamespace = "default" }, "members keep their own"),
	Entry("a tenant beside the members' credentials", func(o *options) { o.forNamespace = "karmada-cluster" }, "control plane"),
	Entry("a tenant beside Works", func(o *options) { o.forNamespace = "karmada-es-member1" }, "control plane"),
	Entry("a tenant in kube-system", func(o *options) { o.forNamespace = "kube-system" }, "control plane"),
	Entry("an invalid namespace", func(o *options) { o.forNamespace = "Shop" }, "lower-case"),
	Entry("the manager's name", func(o *options) { o.user = "navarch:manager" }, "component's rights"),
	Entry("a name of Kubernetes'", func(o *options) { o.user = "system:kube-controller-manager" }, "component's rights"),
	Entry("a name of two lines", func(o *options) { o.user = "a\nb" }, "plain text"),
	Entry("a long name", func(o *options) { o.user = strings.Repeat("a", 65) }, "64 bytes"),
	Entry("no lifetime", func(o *options) { o.ttl = 0 }, "--ttl"),
	Entry("over a year", func(o *options) { o.ttl += time.Second }, "--ttl"),
	Entry("an address with no scheme", func(o *options) { o.address = "hub.example.com:443" }, "--address"),
	Entry("an address in the clear", func(o *options) { o.address = "http://hub.example.com" }, "--address"),
)

var _ = DescribeTable("The name that the hub's certificate must have",
	func(address, name string) {
		Expect(serverName(address, []string{"hub.example.com", "*.hubs.example.com", "203.0.113.7"})).To(Equal(name))
	},
	Entry(nil, "https://HUB.example.com:8443", ""),
	Entry(nil, "https://north.hubs.example.com", ""),
	Entry(nil, "https://203.0.113.7", ""),
	Entry(nil, "https://other.example.com", "navarch-apiserver"),
	Entry(nil, "https://[fd00::1]:30443", "navarch-apiserver"),
)

var _ = It("chooses a ready Node's public address before a private one", func() {
	node := func(ready corev1.ConditionStatus, kind corev1.NodeAddressType, address string) corev1.Node {
		return corev1.Node{Status: corev1.NodeStatus{
			Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: ready}}, Addresses: []corev1.NodeAddress{{Type: kind, Address: address}},
		}}
	}
	nodes := []corev1.Node{node("Unknown", corev1.NodeExternalIP, "down"), node("True", corev1.NodeInternalIP, "private"), node("True", corev1.NodeExternalIP, "public")}
	Expect(nodeAddress(nodes)).To(Equal("public"))
	Expect(nodeAddress(nodes[:2])).To(Equal("private"))
	Expect(nodeAddress(nodes[:1])).To(BeEmpty())
})

var _ = DescribeTable("A shell reads a quoted word back",
	func(ctx SpecContext, word string) {
		Expect(exec.CommandContext(ctx, "sh", "-c", "printf %s "+quote(word)).Output()).To(BeEquivalentTo(word))
	},
	Entry(nil, "alice@example.com"), Entry(nil, "Zoë O'Neil"), Entry(nil, "$HOME *"),
)
