package e2e

import (
	"context"
	"crypto/rand"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	policyv1alpha1 "github.com/karmada-io/api/policy/v1alpha1"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/client-go/util/cert"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
)

// playHost gives a namespace of member1 what the chart keeps on its host, with the authority that the fleet's hub trusts.
func playHost(ctx context.Context, ns string) (settings *corev1.ConfigMap, keys *corev1.Secret) {
	GinkgoHelper()
	read := func(name string) []byte {
		data, err := os.ReadFile(filepath.Join(fleet.Dir, "pki", name))
		Expect(err).NotTo(HaveOccurred())
		return data
	}
	settings = &corev1.ConfigMap{ObjectMeta: named(ns, "navarch-settings"), Data: map[string]string{"settings.yaml": "{hub: dedicated, extraNames: [localhost]}"}}
	keys = &corev1.Secret{ObjectMeta: named(ns, "navarch-keys"), Data: map[string][]byte{
		"ca.crt": read("ca.crt"), "ca.key": read("ca.key"), "etcd-ca.crt": read("ca.crt"), "etcd-ca.key": read("ca.key"), "sa.key": read("server.key"),
		"encryption.keys": append(base64.StdEncoding.AppendEncode(nil, []byte((rand.Text() + rand.Text())[:32])), '\n'),
	}}
	m1.Make(ctx, settings, keys)
	DeferCleanup(func(ctx SpecContext) {
		m1.Kubectl(ctx, "-n", ns, "delete", "secret/"+keys.Name, "configmap/"+settings.Name).OK()
	})
	return settings, keys
}

var _ = Describe("Access", func() {
	var ns string
	var settings *corev1.ConfigMap
	forbidden := MatchError(apierrors.IsForbidden, "IsForbidden")

	BeforeEach(func(ctx SpecContext) {
		ns = fleet.Namespace(ctx)
		settings, _ = playHost(ctx, ns)
	})
	kubeconfig := func(ctx context.Context, flags ...string) *Command {
		return fleet.Navarch(ctx, append([]string{"kubeconfig", "--context", m1.Name, "-n", ns}, flags...)...)
	}
	// signIn returns a client with a new kubeconfig, its path, and what the command said.
	signIn := func(ctx context.Context, flags ...string) (user *Cluster, path, advice string) {
		GinkgoHelper()
		path = filepath.Join(GinkgoT().TempDir(), "hub.yaml")
		session := kubeconfig(ctx, append(flags, "--out", path, "--address", strings.Replace(hub.Config.Host, "127.0.0.1", "localhost", 1))...).Finish()
		Expect(session.ExitCode()).To(BeZero(), "%s", session.Err.Contents())
		Expect(session.Out.Contents()).To(BeEmpty())
		config, err := clientcmd.BuildConfigFromFlags("", path)
		Expect(err).NotTo(HaveOccurred())
		config.QPS = -1
		c, err := client.NewWithWatch(config, client.Options{Scheme: hub.Scheme(), Mapper: hub.RESTMapper()})
		Expect(err).NotTo(HaveOccurred())
		return &Cluster{WithWatch: c, Name: "the hub", Config: config}, path, string(session.Err.Contents())
	}
	whoami := func(ctx context.Context, user *Cluster) (authenticationv1.UserInfo, error) {
		var review authenticationv1.SelfSubjectReview
		err := user.Create(ctx, &review)
		return review.Status.UserInfo, err
	}
	// tryEveryKind returns the kinds of Navarch's that a user can list, and those that they can write in any way.
	tryEveryKind := func(ctx context.Context, user *Cluster, namespace string) (readable, writable []string) {
		GinkgoHelper()
		var crds apiextensionsv1.CustomResourceDefinitionList
		Expect(hub.List(ctx, &crds, client.MatchingLabels{"app.kubernetes.io/managed-by": "navarch", "karmada.io/system": "true"})).To(Succeed())
		for _, crd := range crds.Items {
			object, list := &unstructured.Unstructured{}, &unstructured.UnstructuredList{}
			object.SetAPIVersion(crd.Spec.Group + "/" + crd.Status.StoredVersions[0])
			object.SetKind(crd.Spec.Names.Kind)
			object.SetName("absent")
			if crd.Spec.Scope == apiextensionsv1.NamespaceScoped {
				object.SetNamespace(namespace)
			}
			list.SetGroupVersionKind(object.GroupVersionKind())
			if !apierrors.IsForbidden(user.List(ctx, list, client.InNamespace(object.GetNamespace()))) {
				readable = append(readable, object.GetKind())
			}
			nothing := client.RawPatch(types.MergePatchType, []byte("{}"))
			if slices.ContainsFunc([]error{
				user.Create(ctx, object.DeepCopy(), client.DryRunAll), user.Update(ctx, object.DeepCopy()), user.Patch(ctx, object.DeepCopy(), nothing),
				user.Status().Patch(ctx, object.DeepCopy(), nothing), user.Delete(ctx, object),
			}, func(err error) bool {
				return !strings.Contains(fmt.Sprint(err), " cannot ") || !apierrors.IsForbidden(err)
			}) {
				writable = append(writable, object.GetKind())
			}
		}
		return readable, writable
	}

	It("gives an administrator every right through a role, in a kubeconfig that expires", func(ctx SpecContext) {
		admin, path, advice := signIn(ctx)
		Expect(whoami(ctx, admin)).To(And(HaveField("Username", "admin"), HaveField("Groups", ConsistOf("navarch:admins", "system:authenticated"))))
		Expect(os.Stat(path)).To(HaveField("Mode()", os.FileMode(0o600)))
		Expect(cert.ParseCertsPEM(admin.Config.CertData)).To(ConsistOf(HaveField("NotAfter", BeTemporally("~", time.Now().Add(24*time.Hour), time.Minute))))
		Expect(advice).To(MatchRegexp(`^This kubeconfig is for admin, as admin of the hub at https://localhost:\d+, until 2\S+Z.\n$`))
		readable, writable := tryEveryKind(ctx, admin, ns)
		Expect(writable).To(And(Equal(readable), ContainElements("Work", "Cluster", "ClusterPropagationPolicy")))
		fleet.Navarch(ctx, "init", "--kubeconfig", path).OK()

		By("running out")
		brief, _, _ := signIn(ctx, "--ttl=4s")
		Eventually(ctx, func() error { _, err := whoami(ctx, brief); return err }).Should(MatchError(apierrors.IsUnauthorized, "IsUnauthorized"))

		By("renewing its own file, and overwriting no other")
		kubeconfig(ctx, "--out", path, "--address=https://localhost", "--name=renewed").OK()
		Expect(clientcmd.LoadFromFile(path)).To(HaveField("AuthInfos", HaveKey("renewed@navarch")))
		others := editedKubeconfig(hub, func(*clientcmdapi.Cluster, *clientcmdapi.AuthInfo) {})
		Expect(kubeconfig(ctx, "--out", others, "--address=https://localhost").Fails()).To(ContainSubstring("choose another --out"))
		Expect(clientcmd.LoadFromFile(others)).To(HaveField("CurrentContext", "only"))
	})

	It("lets a tenant deliver from their namespace and see how it went, and nothing more", func(ctx SpecContext) {
		alice, path, advice := signIn(ctx, "--role=tenant", "--name=alice@example.com", "--for-namespace="+ns)
		Expect(whoami(ctx, alice)).To(HaveField("Groups", ConsistOf("navarch:tenants", "system:authenticated")))
		Expect(alice.Create(ctx, newDeployment(ns, "web", 2))).To(forbidden)

		By("running the command that it printed")
		grant := regexp.MustCompile(`(?m)^  kubectl (.*)$`).FindStringSubmatch(advice)
		Expect(grant).To(HaveLen(2), advice)
		hub.Kubectl(ctx, strings.Fields(grant[1])...).OK()
		Eventually(ctx, func() error { return alice.Create(ctx, newPolicy(ns, "all", on(m2), deployments)) }).Should(Succeed())
		alice.Make(ctx, newDeployment(ns, "web", 2), &corev1.Secret{ObjectMeta: named(ns, "own")})
		Await(ctx, alice, ns, "web", hasReady(2))
		Expect(fleet.Navarch(ctx, "status", "deploy/web", "--kubeconfig", path).OK()).To(MatchRegexp(`member2 +Healthy, 2/2 ready`))
		Expect(fleet.Navarch(ctx, "status", "--kubeconfig", path).OK()).To(ContainSubstring("member3"))
		Expect(fleet.Navarch(ctx, "explain", "deploy/web", "--kubeconfig", path).OK()).To(ContainSubstring(ns + "/all"))
		wider := newPolicy(ns, "all", on(m2, m3), deployments)
		wider.APIVersion, wider.Kind = policyv1alpha1.GroupVersion.String(), policyv1alpha1.ResourceKindPropagationPolicy
		file, err := json.Marshal(wider)
		Expect(err).NotTo(HaveOccurred())
		plan := fleet.Navarch(ctx, "plan", "-f", "-", "--kubeconfig", path).Stdin(string(file)).Finish()
		Expect(plan.ExitCode()).To(Equal(1), "%s", plan.Err.Contents())
		Expect(string(plan.Out.Contents())).To(ContainSubstring(m3.Name))

		By("trying every kind")
		readable, writable := tryEveryKind(ctx, alice, ns)
		Expect(writable).To(ConsistOf("PropagationPolicy", "OverridePolicy", "RolloutPolicy", "StagedRollout"))
		elsewhere, writable := tryEveryKind(ctx, alice, "karmada-es-member2")
		Expect(writable).To(BeEmpty())
		Expect(elsewhere).To(HaveEach(BeElementOf("Cluster", "ClusterPropagationPolicy", "ResourceInterpreterCustomization", "ClusterRolloutPolicy", "ClusterTaintPolicy")))
		Expect(readable).To(ConsistOf(append(elsewhere, "PropagationPolicy", "OverridePolicy", "ResourceBinding", "RolloutPolicy", "StagedRollout", "RolloutApproval")))

		By("trying other namespaces, and roles with more rights")
		Expect(alice.Create(ctx, newDeployment("default", "web", 1), client.DryRunAll)).To(forbidden)
		Expect(alice.Get(ctx, client.ObjectKey{Namespace: "karmada-cluster", Name: m2.Name}, &corev1.Secret{})).To(forbidden)
		Expect(alice.Create(ctx, &corev1.Namespace{ObjectMeta: named("", ns+"-more")}, client.DryRunAll)).To(forbidden)
		Expect(alice.Create(ctx, &rbacv1.Role{ObjectMeta: named(ns, "more"), Rules: []rbacv1.PolicyRule{
			{APIGroups: []string{"work.karmada.io"}, Resources: []string{"resourcebindings"}, Verbs: []string{"patch"}},
		}})).To(forbidden)
		Expect(alice.Create(ctx, &rbacv1.RoleBinding{ObjectMeta: named(ns, "more"), RoleRef: rbacv1.RoleRef{Kind: "ClusterRole", Name: "navarch:admin"}})).To(forbidden)

		By("gaining a kind by aggregation, and losing everything with the RoleBinding")
		hub.Make(ctx, &rbacv1.ClusterRole{
			ObjectMeta: metav1.ObjectMeta{Name: ns, Labels: map[string]string{"navarch.io/aggregate-to-tenant": "true"}},
			Rules:      []rbacv1.PolicyRule{{APIGroups: []string{""}, Resources: []string{"podtemplates"}, Verbs: []string{"list"}}},
		})
		list := func() error { return alice.List(ctx, &corev1.PodTemplateList{}, client.InNamespace(ns)) }
		Eventually(ctx, list).Should(Succeed())
		Expect(hub.DeleteAllOf(ctx, &rbacv1.RoleBinding{}, client.InNamespace(ns))).To(Succeed())
		Eventually(ctx, list).Should(forbidden)
	})

	It("keeps a tenant's privileged Pods out of members, unless told otherwise", func(ctx SpecContext) {
		const enforce = "pod-security.kubernetes.io/enforce"
		level := func(namespace string) string {
			return Get[corev1.Namespace](ctx, Default, hub, "", namespace).Labels[enforce]
		}
		tenant := []string{"--role=tenant", "--name=alice", "--for-namespace=" + ns}
		unlabelled := ContainElement(HavePrefix("tenants warning the namespace " + ns + ": it enforces no Pod Security level"))
		hub.Kubectl(ctx, "-n", ns, "create", "rolebinding", "alice", "--clusterrole=navarch:tenant", "--user=alice").OK()

		By("issuing nothing while the hub cannot be reached")
		link := NewLink(strings.TrimPrefix(hub.Config.Host, "https://"))
		link.Set(Refusing)
		away := append([]string{"--address=https://" + link.Address}, tenant...)
		Expect(kubeconfig(ctx, away...).Fails()).To(And(ContainSubstring("port-forward"), ContainSubstring("--pod-security unchanged")))
		kubeconfig(ctx, append(away, "--pod-security=unchanged")...).OK()
		Expect(doctorSays(ctx)).To(unlabelled)

		_, _, advice := signIn(ctx, tenant...)
		Expect(advice).To(ContainSubstring("enforces the Pod Security level baseline"))
		Expect(doctorSays(ctx)).NotTo(unlabelled)
		pod := &corev1.Pod{ObjectMeta: named(ns, "root"), Spec: corev1.PodSpec{Containers: []corev1.Container{{
			Name: "app", Image: "app", SecurityContext: &corev1.SecurityContext{Privileged: new(true)},
		}}}}
		Eventually(ctx, func() error { return m2.Create(ctx, pod.DeepCopy(), client.DryRunAll) }).Should(MatchError(ContainSubstring(`violates PodSecurity "baseline`)))

		By("keeping a level that was chosen")
		signIn(ctx, append(tenant, "--pod-security=restricted")...)
		signIn(ctx, tenant...)
		Expect(level(ns)).To(Equal("restricted"))

		By("making a namespace that does not exist yet")
		signIn(ctx, "--role=tenant", "--name=bob", "--for-namespace="+ns+"-new")
		DeferCleanup(func(ctx SpecContext) {
			Expect(hub.Delete(ctx, &corev1.Namespace{ObjectMeta: named("", ns+"-new")})).To(Succeed())
		})
		Expect(level(ns + "-new")).To(Equal("baseline"))
	})

	It("lets a viewer read all but what can hold a Secret's data", func(ctx SpecContext) {
		viewer, path, _ := signIn(ctx, "--role=viewer")
		secret := &corev1.Secret{ObjectMeta: named(ns, "key"), StringData: map[string]string{"password": "hunter2"}}
		hub.Make(ctx, newPolicy(ns, "all", on(m2), deployments, Selector{APIVersion: "v1", Kind: "Secret"}), newDeployment(ns, "web", 1), secret)
		Await[corev1.Secret](ctx, m2, ns, "key")
		Await(ctx, viewer, ns, "web", hasReady(1))
		Expect(fleet.Navarch(ctx, "status", "deploy/web", "-n", ns, "--kubeconfig", path).OK()).To(MatchRegexp(`member2 +Healthy, 1/1 ready`))
		Expect(fleet.Navarch(ctx, "status", "--kubeconfig", path).OK()).To(ContainSubstring("member3"))
		Expect(fleet.Navarch(ctx, "explain", "deploy/web", "-n", ns, "--kubeconfig", path).OK()).To(ContainSubstring(ns + "/all"))
		fleet.Navarch(ctx, "nodes", "--kubeconfig", path).OK()

		every, _ := tryEveryKind(ctx, hub, ns)
		readable, writable := tryEveryKind(ctx, viewer, "karmada-es-member2")
		Expect(writable).To(BeEmpty())
		Expect(append(readable, "Work", "RolloutRevision", policyv1alpha1.ResourceKindOverridePolicy, policyv1alpha1.ResourceKindClusterOverridePolicy)).To(ConsistOf(every))
		for _, key := range []client.ObjectKey{
			client.ObjectKeyFromObject(secret), {Namespace: "karmada-cluster", Name: m2.Name}, {Namespace: "karmada-es-member2", Name: v1alpha1.ProviderSecretName},
		} {
			Expect(viewer.Get(ctx, key, &corev1.Secret{})).To(forbidden)
			Expect(viewer.List(ctx, &corev1.SecretList{}, client.InNamespace(key.Namespace))).To(forbidden)
		}
		Expect(viewer.Create(ctx, newConfigMap(ns, "new", "1"))).To(forbidden)
		Expect(json.Marshal(Get[Binding](ctx, Default, viewer, ns, "key-secret"))).NotTo(
			Or(ContainSubstring("hunter2"), ContainSubstring(base64.StdEncoding.EncodeToString([]byte("hunter2")))))
	})

	It("finds the hub's address for each type of Service, or says what to do", func(ctx SpecContext) {
		server := func() *clientcmdapi.Cluster {
			GinkgoHelper()
			config, err := clientcmd.Load([]byte(kubeconfig(ctx, "-o=json").OK()))
			Expect(err).NotTo(HaveOccurred())
			return config.Clusters["navarch"]
		}
		Expect(kubeconfig(ctx).Fails()).To(ContainSubstring("--address"))
		service := &corev1.Service{ObjectMeta: named(ns, "navarch-apiserver"), Spec: corev1.ServiceSpec{Ports: []corev1.ServicePort{{Port: 443}}}}
		m1.Make(ctx, service)
		DeferCleanup(func(ctx SpecContext) { Expect(m1.Delete(ctx, service)).To(Succeed()) })
		Expect(server()).To(And(HaveField("Server", "https://127.0.0.1:16443"), HaveField("TLSServerName", "navarch-apiserver")))
		Expect(string(kubeconfig(ctx).Finish().Err.Contents())).To(ContainSubstring("kubectl --context member1 -n %s port-forward service/navarch-apiserver 16443:443", ns))

		m1.Merge(ctx, service, `{"spec":{"type":"NodePort"}}`)
		node := &corev1.Node{ObjectMeta: named("", "member1-node2")}
		setAddresses := func(ctx context.Context, list string) {
			Expect(m1.Status().Patch(ctx, node, client.RawPatch(types.MergePatchType, []byte(`{"status":{"addresses":`+list+`}}`)))).To(Succeed())
		}
		before, err := json.Marshal(Get[corev1.Node](ctx, Default, m1, "", node.Name).Status.Addresses)
		Expect(err).NotTo(HaveOccurred())
		DeferCleanup(func(ctx SpecContext) { setAddresses(ctx, string(before)) })
		setAddresses(ctx, `[{"type":"ExternalIP","address":"2001:db8::7"}]`)
		Expect(server().Server).To(Equal(fmt.Sprint("https://[2001:db8::7]:", service.Spec.Ports[0].NodePort)))

		m1.Merge(ctx, service, `{"spec":{"type":"LoadBalancer"}}`)
		Expect(kubeconfig(ctx).Fails()).To(ContainSubstring("has no address yet"))
		service.Status.LoadBalancer.Ingress = []corev1.LoadBalancerIngress{{Hostname: "lb.example.com"}}
		Expect(m1.Status().Update(ctx, service)).To(Succeed())
		Expect(server().Server).To(Equal("https://lb.example.com:443"))

		By("refusing where the chart runs no hub, and those who may not read the authority")
		Expect(kubeconfig(ctx, "-n", "default").Fails()).To(ContainSubstring("the chart is not installed in the namespace default"))
		limited := limitedKubeconfig(ctx, m1, rbacv1.PolicyRule{Verbs: []string{"get"}, APIGroups: []string{""}, Resources: []string{"configmaps"}})
		Expect(fleet.Navarch(ctx, "kubeconfig", "--kubeconfig", limited, "-n", ns).Fails()).To(And(ContainSubstring("the host cluster"), ContainSubstring("navarch-keys")))
		m1.Merge(ctx, settings, `{"data":{"settings.yaml":"hub: host"}}`)
		Expect(kubeconfig(ctx).Fails()).To(ContainSubstring("use that API server's own kubeconfig"))
	})
})
