package chart

import (
	"context"
	"crypto/rand"
	"os"
	"path/filepath"
	"slices"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
	"sigs.k8s.io/yaml"

	"github.com/navarch-io/navarch/pkg/internal/install"
	"github.com/navarch-io/navarch/pkg/internal/install/sandbox/binaries"
	"github.com/navarch-io/navarch/pkg/internal/interpreter"
	"github.com/navarch-io/navarch/test/harness"
)

// store creates an object that is given in YAML's flow style, and returns the server's answer.
func store(ctx context.Context, api client.Client, namespace, text string) (*unstructured.Unstructured, error) {
	GinkgoHelper()
	object := &unstructured.Unstructured{}
	Expect(yaml.Unmarshal([]byte("{"+text+"}"), object)).To(Succeed())
	object.SetNamespace(namespace)
	return object, api.Create(ctx, object)
}

const (
	service = `apiVersion: v1, kind: Service, metadata: {generateName: s-}, spec: {selector: {a: b}, ports: [{port: 80}], `
	pod     = `apiVersion: v1, kind: Pod, metadata: {generateName: p-}, spec: {containers: [{name: a, image: a}], `
	volume  = `apiVersion: v1, kind: PersistentVolumeClaim, metadata: {generateName: c-}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 5Gi}}, `
)

var _ = Describe("A dedicated hub", Ordered, ContinueOnFailure, func() {
	const ns = "templates"
	BeforeAll(func(ctx SpecContext) {
		Expect(host.Create(ctx, &corev1.Namespace{ObjectMeta: harness.Named("", ns)})).To(Succeed())
		// These are templates too, and are meant for the members.
		for _, text := range []string{
			`apiVersion: v1, kind: LimitRange, metadata: {name: a}, spec: {limits: [{type: Container, default: {cpu: 1}}, {type: PersistentVolumeClaim, max: {storage: 1Gi}}]}`,
			`apiVersion: networking.k8s.io/v1, kind: IngressClass, metadata: {name: a, annotations: {ingressclass.kubernetes.io/is-default-class: "true"}}, spec: {controller: a.example/a}`,
			`apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: a, annotations: {storageclass.kubernetes.io/is-default-class: "true"}}, provisioner: a.example/a`,
		} {
			Expect(store(ctx, host, ns, text)).Error().NotTo(HaveOccurred())
		}
	})

	DescribeTable("stores a template, and adds nothing that depends on the cluster", func(ctx SpecContext, text string, absent ...string) {
		object, err := store(ctx, host, ns, text)
		Expect(err).NotTo(HaveOccurred())
		stored, err := yaml.Marshal(object.Object["spec"])
		Expect(err).NotTo(HaveOccurred())
		for _, field := range absent {
			Expect(string(stored)).NotTo(ContainSubstring(field))
		}
	},
		Entry("a Pod", pod+`}`, "cpu", "tolerations", "priority", "volumes"),
		Entry("a Pod with a member's PriorityClass", pod+`priorityClassName: urgent}`),
		Entry("a Pod with a member's RuntimeClass", pod+`runtimeClassName: gvisor}`),
		Entry("a claim", volume+`}`, "storageClassName"),
		Entry("an Ingress", `apiVersion: networking.k8s.io/v1, kind: Ingress, metadata: {name: a}, spec: {rules: [{host: a.example}]}`, "ingressClassName"),
		Entry("an ordinary Service", service+`}`, "IPv6"),
		Entry("a dual-stack Service", service+`ipFamilyPolicy: RequireDualStack}`),
		Entry("an IPv6 Service", service+`ipFamilies: [IPv6]}`),
	)

	It("gives members no IP family that a Service does not ask for", func(ctx SpecContext) {
		for spec, families := range map[string][]string{
			`}`: nil, `ipFamilyPolicy: PreferDualStack}`: nil, `ipFamilyPolicy: PreferDualStack, ipFamilies: [IPv4]}`: {"IPv4"},
		} {
			object, err := store(ctx, host, ns, service+spec)
			Expect(err).NotTo(HaveOccurred())
			sent, _, _ := unstructured.NestedStringSlice(interpreter.Prune(object).Object, "spec", "ipFamilies")
			Expect(sent).To(Equal(families), spec)
		}
	})

	It("enlarges a bound claim of a member's StorageClass", func(ctx SpecContext) {
		claim, err := store(ctx, host, "default", volume+`storageClassName: fast}`)
		Expect(err).NotTo(HaveOccurred())
		Expect(host.Status().Patch(ctx, claim, client.RawPatch(types.MergePatchType, []byte(`{"status":{"phase":"Bound"}}`)))).To(Succeed())
		Expect(host.Patch(ctx, claim, client.RawPatch(types.MergePatchType, []byte(`{"spec":{"resources":{"requests":{"storage":"9Gi"}}}}`)))).To(Succeed())
	})

	It("still enforces Pod Security", func(ctx SpecContext) {
		_, err := store(ctx, host, restrictedNamespace(ctx), pod+`hostPID: true}`)
		Expect(err).To(MatchError(ContainSubstring("violates PodSecurity")))
	})

	It("has the same settings in the chart", func(ctx SpecContext) {
		objects := render(ctx, ns, "apiServer.webhooks=true")
		server := objects[slices.IndexFunc(objects, func(o *unstructured.Unstructured) bool {
			return o.GetKind() == "Deployment" && o.GetName() == APIServer
		})]
		Expect(podOf(server).Spec.Containers[0].Args).To(ContainElements("--disable-admission-plugins="+install.PluginsOff, "--service-cluster-ip-range="+install.ServiceRanges))
	})

	It("starts with the Services that it stored when it had only IPv4", func(ctx SpecContext) {
		finder, err := binaries.NewFinder(binaries.KubernetesVersion, func(step string) { By(step) })
		Expect(err).NotTo(HaveOccurred())
		path := func(program string) string {
			found, err := finder.Find(ctx, program)
			Expect(err).NotTo(HaveOccurred())
			return found
		}
		etcd := &envtest.Etcd{Path: path("etcd"), StartTimeout: time.Minute}
		Expect(etcd.Start()).To(Succeed())
		DeferCleanup(etcd.Stop)
		token, tokens := rand.Text(), filepath.Join(GinkgoT().TempDir(), "tokens.csv")
		Expect(os.WriteFile(tokens, []byte(token+",admin,admin,system:masters\n"), 0o600)).To(Succeed())
		with := func(ranges string, use func(api client.Client)) {
			server := &envtest.APIServer{Path: path("kube-apiserver"), EtcdURL: etcd.URL, StartTimeout: 2 * time.Minute, StopTimeout: time.Minute}
			server.Configure().Set("token-auth-file", tokens).Set("service-cluster-ip-range", ranges).Set("advertise-address", "127.0.0.1").Set("endpoint-reconciler-type", "none")
			Expect(server.Start()).To(Succeed())
			defer func() { Expect(server.Stop()).To(Succeed()) }()
			address := server.SecureServing.URL("https", "/").String()
			use(harness.Connect("hub", &rest.Config{Host: address, BearerToken: token, TLSClientConfig: rest.TLSClientConfig{CAData: server.CA}}))
		}

		var old []*unstructured.Unstructured
		with("10.96.0.0/12", func(api client.Client) {
			for _, spec := range []string{`type: NodePort}`, `ipFamilyPolicy: PreferDualStack, ipFamilies: [IPv4]}`} {
				object, err := store(ctx, api, "default", service+spec)
				Expect(err).NotTo(HaveOccurred())
				old = append(old, object)
			}
		})
		with(install.ServiceRanges, func(api client.Client) {
			for _, before := range old {
				after := before.DeepCopy()
				Expect(api.Patch(ctx, after, client.RawPatch(types.MergePatchType, []byte(`{"metadata":{"labels":{"edited":"yes"}}}`)))).To(Succeed())
				Expect(after.Object["spec"]).To(Equal(before.Object["spec"]))
			}
			Eventually(ctx, func() error {
				_, err := store(ctx, api, "default", service+`ipFamilyPolicy: RequireDualStack}`)
				return err
			}).WithTimeout(time.Minute).WithPolling(100 * time.Millisecond).Should(Succeed())
		})
	})
})
