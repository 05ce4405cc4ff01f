package e2e

import (
	"context"
	"fmt"
	"hash/fnv"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
)

// The roles that a tenant is tried with. Bound in a namespace, the second is every right there.
const (
	tenantRole     = "navarch:tenant"
	everyRightRole = "navarch:admin"
)

// tenantOf signs in to the hub with a token that has a role in one namespace, and no other right.
func tenantOf(ctx context.Context, namespace, role string) *Cluster {
	GinkgoHelper()
	account := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, GenerateName: "tenant-"}}
	hub.Make(ctx, account)
	hub.Make(ctx, &rbacv1.RoleBinding{
		ObjectMeta: named(namespace, account.Name), RoleRef: rbacv1.RoleRef{Kind: "ClusterRole", Name: role},
		Subjects: []rbacv1.Subject{{Kind: "ServiceAccount", Namespace: namespace, Name: account.Name}},
	})
	config := rest.AnonymousClientConfig(hub.Config)
	config.BearerToken = issueToken(ctx, hub, namespace, account.Name)
	c, err := client.NewWithWatch(config, client.Options{Scheme: hub.Scheme(), Mapper: hub.RESTMapper()})
	Expect(err).NotTo(HaveOccurred())
	Eventually(ctx, func() error { return c.Create(ctx, newPolicy(namespace, "probe", on(), configMaps), client.DryRunAll) }).Should(Succeed())
	return &Cluster{WithWatch: c, Name: "the hub, as a tenant", Config: config}
}

// tenantObject is an object in a namespace, with the rest given as YAML.
func tenantObject(apiVersion, kind, namespace, name, format string, args ...any) *unstructured.Unstructured {
	GinkgoHelper()
	object := &unstructured.Unstructured{}
	Expect(yaml.Unmarshal(fmt.Appendf(nil, "{apiVersion: %s, kind: %s, %s}", apiVersion, kind, fmt.Sprintf(format, args...)), object)).To(Succeed())
	object.SetNamespace(namespace)
	object.SetName(name)
	return object
}

func tenantBinding(namespace, name, format string, args ...any) *unstructured.Unstructured {
	GinkgoHelper()
	return tenantObject("work.karmada.io/v1alpha2", "ResourceBinding", namespace, name, format, args...)
}

// tenantsWithOneHash finds two namespaces in which objects of one name would get one Work name.
func tenantsWithOneHash(prefix string) (first, second string) {
	seen := map[uint32]string{}
	for i := uint64(1); ; i++ {
		name, hash := fmt.Sprintf("%s-%x", prefix, i*0x9e3779b97f4a7c15), fnv.New32a()
		_, _ = hash.Write([]byte(name))
		if other, ok := seen[hash.Sum32()]; ok {
			return other, name
		}
		seen[hash.Sum32()] = name
	}
}

var _ = Describe("A tenant", func() {
	// other is someone else's namespace.
	var ns, other string
	BeforeEach(func(ctx SpecContext) { ns, other = fleet.Namespace(ctx), fleet.Namespace(ctx) })
	refusal := func(text string) OmegaMatcher { return MatchError(ContainSubstring(text)) }

	It("reaches nothing outside their namespace by a selector, an override or a forged mark on a template", func(ctx SpecContext) {
		tenant := tenantOf(ctx, ns, tenantRole)
		unsent := &corev1.Secret{ObjectMeta: named(other, "unsent")}
		hub.Make(ctx, newPolicy(other, "theirs", on(m1), configMaps), newConfigMap(other, "shared", "theirs"), unsent)
		theirs := Await[corev1.ConfigMap](ctx, m1, other, "shared")

		By("naming the other namespace")
		Expect(tenant.Create(ctx, newPolicy(ns, "p", on(), configMapNamed(other, "shared")))).To(refusal("must be the policy's own"))
		Expect(tenant.Create(ctx, newOverride(ns, "o", "resourceSelectors: [{apiVersion: v1, kind: ConfigMap, namespace: %s}]", other))).To(refusal("must be the policy's own"))
		Expect(tenant.Create(ctx, newOverride(ns, "o", "overriders: {plaintext: [{operator: replace, path: /metadata/namespace, value: %s}]}", other))).To(refusal("may not change"))

		By("selecting everything, with the other copy's marks on a template")
		forged := newConfigMap(ns, "shared", "mine")
		forged.Labels, forged.Annotations = theirs.Labels, theirs.Annotations
		// Admission refuses a template that has all the marks, as an export from a member.
		delete(forged.Labels, "karmada.io/managed")
		policy := newPolicy(ns, "all", on(m1, m2), configMaps, coreSelector("Secret"),
			Selector{APIVersion: "v1", Kind: "Namespace", Name: other}, Selector{APIVersion: "rbac.authorization.k8s.io/v1", Kind: "ClusterRole", Name: "navarch:viewer"})
		tenant.Make(ctx, newOverride(ns, "all", "overriders: {labelsOverrider: [{operator: add, value: {touched: 'yes'}}]}"), policy, forged)
		mine := Await(ctx, m2, ns, "shared", func(g Gomega, c *corev1.ConfigMap) { g.Expect(c.Labels).To(HaveKey("touched")) })
		Expect(mine.Annotations).To(HaveKeyWithValue("resourcebinding.karmada.io/namespace", ns))
		Expect(mine.Annotations["work.karmada.io/name"]).NotTo(Equal(theirs.Annotations["work.karmada.io/name"]))

		By("replacing a copy's whole metadata")
		tenant.Make(ctx, newOverride(ns, "move", "overriders: {plaintext: [{operator: replace, path: /metadata, value: {namespace: %s, name: shared}}]}", other))
		awaitUnappliedIn(ctx, m1, ns, "shared-configmap", ContainSubstring("may not change an object's namespace"))

		By("deleting the template")
		Expect(tenant.Delete(ctx, forged)).To(Succeed())
		AwaitGone[corev1.ConfigMap](ctx, m1, ns, "shared")
		Expect(Get[corev1.ConfigMap](ctx, Default, m1, other, "shared").ResourceVersion).To(Equal(theirs.ResourceVersion))
		Expect(Exists[corev1.ConfigMap](ctx, m2, other, "shared")).To(BeFalse())
		Expect(Get[corev1.Secret](ctx, Default, hub, other, "unsent").ResourceVersion).To(Equal(unsent.ResourceVersion))
		Expect(Get[corev1.Namespace](ctx, Default, m1, "", other).Labels).NotTo(HaveKey("touched"))
		Expect(Get[corev1.Namespace](ctx, Default, hub, "", other).Annotations).To(BeEmpty())
		Expect(Exists[rbacv1.ClusterRole](ctx, m1, "", "navarch:viewer")).To(BeFalse())
	})

	It("cannot override RBAC kinds, as an administrator can", func(ctx SpecContext) {
		const roles = "resourceSelectors: [{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, namespace: %s}], "
		const widen = "overriders: {plaintext: [{operator: replace, path: /rules/0/resources, value: [%s]}]}"
		tenant := tenantOf(ctx, ns, tenantRole)
		Expect(tenant.Create(ctx, newOverride(ns, "named", roles+widen, ns, "'*'"))).To(refusal("may not select RBAC kinds"))
		tenant.Make(ctx, newOverride(ns, "all", widen, "'*'"), newPolicy(ns, "roles", on(m1), Selector{APIVersion: "rbac.authorization.k8s.io/v1", Kind: "Role"}),
			&rbacv1.Role{ObjectMeta: named(ns, "r"), Rules: []rbacv1.PolicyRule{{APIGroups: []string{""}, Resources: []string{"pods"}, Verbs: []string{"get"}}}})
		Await(ctx, hub, ns, "r-role", isFullyApplied)
		Expect(Get[rbacv1.Role](ctx, Default, m1, ns, "r").Rules[0].Resources).To(ConsistOf("pods"))

		hub.Make(ctx, newOverride("", ns, roles+widen, ns, "services"))
		Await(ctx, m1, ns, "r", func(g Gomega, r *rbacv1.Role) { g.Expect(r.Rules[0].Resources).To(ConsistOf("services")) })
	})

	It("fetches nothing from outside by a rule's dependencies, and makes nothing cluster-scoped where a member's kind is", func(ctx SpecContext) {
		tenant, crd := tenantOf(ctx, ns, everyRightRole), newCRD(ns+".example.com", "Widget")
		wide := crd.DeepCopy()
		wide.Spec.Scope = apiextensionsv1.ClusterScoped
		m2.Make(ctx, wide)
		kind := serveKind(ctx, crd, m1)
		rule := newCustomization(ns, kind)
		hub.Make(ctx, rule, &corev1.Secret{ObjectMeta: named(other, "key")})
		setScript(ctx, rule, "dependencyInterpretation", "function GetDependencies(obj) return obj.spec.needs end")
		policy := newPolicy(ns, "all", on(m1, m2), kind)
		policy.Spec.PropagateDeps = true
		tenant.Make(ctx, policy, newConfigMap(ns, "own", "v"), newCustom(kind, ns, "w", fmt.Sprintf(`{needs: [{apiVersion: v1, kind: ConfigMap, name: own},
			{apiVersion: v1, kind: Secret, namespace: %s, name: key}, {apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, name: "navarch:viewer"}]}`, other)))
		Await[corev1.ConfigMap](ctx, m1, ns, "own")
		awaitEventSaying(ctx, ns, "w", "GetDependenciesFailed", "outside the workload's namespace")
		awaitAppliedIn(ctx, m1, ns, "w-widget")
		awaitUnappliedIn(ctx, m2, ns, "w-widget", ContainSubstring("give its kind the same scope"))
		Expect(Exists[Binding](ctx, hub, other, "key-secret")).To(BeFalse())
		Expect(Exists[rbacv1.ClusterRole](ctx, m1, "", "navarch:viewer")).To(BeFalse())
		Expect(m2.Kubectl(ctx, "get", crd.Name, "-o", "name").OK()).To(BeEmpty())
	})

	It("can wait for another namespace's object, and holds up its deletion only if that lists their namespace", func(ctx SpecContext) {
		tenant := tenantOf(ctx, ns, tenantRole)
		waitsToGo := func(g Gomega, w *Work) {
			g.Expect(w.Status.Conditions).To(haveCondition("Applied", metav1.ConditionFalse, HaveField("Reason", "DeleteWaiting")))
		}
		plain, willing := newConfigMap(other, "plain", "v"), newConfigMap(other, "willing", "v")
		willing.Annotations = map[string]string{v1alpha1.OutlastsAnnotation: "shop, " + ns}
		hanger := dependingOn(newConfigMap(ns, "hanger", "v"), "/namespaces/"+other+"/ConfigMap/plain", "/namespaces/"+other+"/ConfigMap/willing")
		tenant.Make(ctx, newPolicy(ns, "all", on(m1), configMaps), hanger)
		awaitUnappliedIn(ctx, m1, ns, "hanger-configmap", ContainSubstring("which is missing"))
		hub.Make(ctx, newPolicy(other, "all", on(m1), configMaps), plain, willing)
		awaitAppliedIn(ctx, m1, ns, "hanger-configmap")
		plainWork, willingWork := workFor(ctx, Default, other, "plain-configmap", m1), workFor(ctx, Default, other, "willing-configmap", m1)

		Expect(hub.Delete(ctx, plain)).To(Succeed())
		Expect(hub.Delete(ctx, willing)).To(Succeed())
		AwaitGone[corev1.ConfigMap](ctx, m1, other, "plain")
		awaitEventSaying(ctx, plainWork.Namespace, plainWork.Name, "DependentIgnored", v1alpha1.OutlastsAnnotation)
		Await(ctx, hub, willingWork.Namespace, willingWork.Name, waitsToGo)
		Get[corev1.ConfigMap](ctx, Default, m1, other, "willing")
		Expect(tenant.Delete(ctx, hanger)).To(Succeed())
		AwaitGone[corev1.ConfigMap](ctx, m1, other, "willing")

		By("while an administrator's object, in a namespace with no RoleBinding, needs no consent")
		needed := newConfigMap(ns, "needed", "v")
		tenant.Make(ctx, needed)
		hub.Make(ctx, dependingOn(newConfigMap(other, "user", "v"), "/namespaces/"+ns+"/ConfigMap/needed"))
		awaitAppliedIn(ctx, m1, other, "user-configmap")
		neededWork := workFor(ctx, Default, ns, "needed-configmap", m1)
		Expect(tenant.Delete(ctx, needed)).To(Succeed())
		Await(ctx, hub, neededWork.Namespace, neededWork.Name, waitsToGo)

		By("until that namespace gets a tenant")
		tenantOf(ctx, other, tenantRole)
		AwaitGone[corev1.ConfigMap](ctx, m1, ns, "needed")
	})

	It("holds up no deletion by an object of a kind that cannot be read in the member", func(ctx SpecContext) {
		tenant, kind := tenantOf(ctx, ns, everyRightRole), serveKind(ctx, newCRD(ns+".example.com", "Widget"), m3)
		var roles rbacv1.ClusterRoleList
		var role rbacv1.ClusterRole
		Expect(m3.List(ctx, &roles)).To(Succeed())
		Expect(roles.Items).To(ContainElement(HaveField("Name", MatchRegexp("^navarch:.*:member3$")), &role))
		whole := role.DeepCopy()
		whole.ResourceVersion = ""
		DeferCleanup(func(ctx SpecContext) { Expect(m3.Update(ctx, whole)).To(Succeed()) })
		m3.Merge(ctx, &role, `{"rules":[{"apiGroups":["","apps","batch"],"resources":["*"],"verbs":["*"]}]}`)

		theirs := newConfigMap(other, "theirs", "v")
		hub.Make(ctx, newPolicy(other, "all", on(m3), configMaps), theirs)
		awaitAppliedIn(ctx, m3, other, "theirs-configmap")
		tenant.Make(ctx, newPolicy(ns, "all", on(m3), kind), dependingOn(newCustom(kind, ns, "w", "{}"), "/namespaces/"+other+"/ConfigMap/theirs"))
		awaitUnappliedIn(ctx, m3, ns, "w-widget", ContainSubstring("forbidden"))
		Expect(hub.Delete(ctx, theirs)).To(Succeed())
		AwaitGone[corev1.ConfigMap](ctx, m3, other, "theirs")
	})

	It("with every right there gains nothing by writing bindings, Works and Members", func(ctx SpecContext) {
		const resource = "resource: {apiVersion: v1, kind: ConfigMap, namespace: %s, name: %s}"
		tenant, template := tenantOf(ctx, ns, everyRightRole), newConfigMap(other, "theirs", "v")
		wide := newClusterPolicy(ns, on(m1), configMapNamed(ns, "mine"))
		hub.Make(ctx, newPolicy(other, "all", on(m1), configMaps), template, wide)
		theirs := awaitAppliedIn(ctx, m1, other, "theirs-configmap")

		By("what admission refuses")
		work := newHandWrittenWork(m1, "w", coreManifest("ConfigMap", other, "planted", ""))
		work.Namespace = ns
		Expect(tenant.Create(ctx, work)).To(refusal("only from an execution namespace"))
		Expect(tenant.Create(ctx, &v1alpha1.Member{ObjectMeta: named(ns, m1.Name)})).To(refusal("belongs in an execution namespace"))
		Expect(tenant.Create(ctx, tenantBinding(ns, "b", "spec: {"+resource+"}", other, "theirs"))).To(refusal("own namespace"))
		for _, marks := range []string{
			"labels: {resourcebinding.karmada.io/permanent-id: " + theirs.Labels["resourcebinding.karmada.io/permanent-id"] + "}",
			"labels: {resourcebinding.karmada.io/depended-by-x: z}",
			"annotations: {propagationpolicy.karmada.io/namespace: " + other + ", propagationpolicy.karmada.io/name: all}",
			"annotations: {clusterpropagationpolicy.karmada.io/name: " + wide.Name + "}",
			`annotations: {navarch.io/pod-details: '{"limits":{"cpu":"1e100"}}'}`,
		} {
			Expect(tenant.Create(ctx, tenantBinding(ns, "b", "metadata: {%s}, spec: {"+resource+"}", marks, ns, "none"))).To(refusal("only Navarch sets"), marks)
		}
		leaving := tenantBinding(ns, "leaving", "metadata: {finalizers: [example.com/stay]}, spec: {"+resource+"}", ns, "none")
		tenant.Make(ctx, leaving)
		DeferCleanup(func(ctx SpecContext) { tenant.Merge(ctx, leaving, `{"metadata":{"finalizers":null}}`) })
		Expect(tenant.Delete(ctx, leaving)).To(Succeed())
		Expect(tenant.Patch(ctx, leaving, client.RawPatch("application/merge-patch+json", fmt.Appendf(nil, `{"spec":{"resource":{"namespace":%q}}}`, other)))).To(refusal("cannot be changed"))

		By("claiming to serve the other's binding, which must still go with its template")
		tenant.Make(ctx, newConfigMap(ns, "served", "v"), tenantBinding(ns, "serving",
			"metadata: {annotations: {navarch.io/preserve-in: member3}}, spec: {"+resource+", requiredBy: [{namespace: %s, name: theirs-configmap, clusters: [{name: member1}]}]}", ns, "served", other))
		Await[corev1.ConfigMap](ctx, m1, ns, "served")
		Consistently(ctx, func(g Gomega) {
			g.Expect(Get[Binding](ctx, g, hub, other, theirs.Name).Finalizers).To(Equal(theirs.Finalizers))
		}).Should(Succeed())
		Expect(hub.Delete(ctx, template)).To(Succeed())
		AwaitGone[Binding](ctx, hub, other, theirs.Name)

		By("keeping a cluster-wide policy's marks on a further binding, which must not keep the policy")
		hub.Make(ctx, tenantBinding(ns, "marked", "metadata: {annotations: {clusterpropagationpolicy.karmada.io/name: %s, navarch.io/template-hash: x}}, spec: {"+resource+"}", wide.Name, ns, "none"))
		awaitAdmitted(ctx, wide)
		Expect(hub.Delete(ctx, wide)).To(Succeed())
		Eventually(ctx, func() error { return hub.Get(ctx, client.ObjectKeyFromObject(wide), wide.DeepCopy()) }).Should(refusal("not found"))
	})

	It("cannot store a value that would stop the manager reading a kind", func(ctx SpecContext) {
		tenant := tenantOf(ctx, ns, everyRightRole)
		binding := func(spec string) error {
			return tenant.Create(ctx, tenantBinding(ns, "b", "spec: {resource: {apiVersion: v1, kind: ConfigMap, namespace: %s, name: a}, %s}", ns, spec), client.DryRunAll)
		}
		Expect(binding("replicas: 3, rescheduleTriggeredAt: '2030-01-02T03:04:05+02:00', replicaRequirements: {resourceRequest: {cpu: 1, a: 1.5Gi, b: '12e-3', c: 100m}}")).To(Succeed())
		for spec, field := range map[string]string{
			"replicaRequirements: {resourceRequest: {cpu: '1e999999999'}}":                                        "cpu",
			"replicaRequirements: {resourceRequest: {cpu: '1e1.5'}}":                                              "cpu",
			"components: [{name: a, replicas: 1, replicaRequirements: {resourceRequest: {cpu: '1e-999999999'}}}]": "cpu",
			"replicas: 99999999999":                         "replicas",
			"rescheduleTriggeredAt: '2030-01-02t03:04:05z'": "rescheduleTriggeredAt",
		} {
			Expect(binding(spec)).To(refusal(field), spec)
		}
		Expect(tenant.Create(ctx, tenantObject("policy.karmada.io/v1alpha1", "PropagationPolicy", ns, "p",
			"spec: {priority: 99999999999, resourceSelectors: [{apiVersion: v1, kind: ConfigMap}]}"), client.DryRunAll)).To(refusal("spec.priority"))

		By("nor can a member, in its report")
		member := &v1alpha1.Member{ObjectMeta: named("karmada-es-member1", m1.Name)}
		for status, field := range map[string]string{
			`{"capacity":{"waiting":[{"count":1,"requests":{"cpu":"1e999999999"}}]}}`: "cpu",
			`{"nodeLifecycle":{"deletions":["2030-01-02T03:04:05Z"]}}`:                "deletions",
		} {
			Expect(hub.Status().Patch(ctx, member, client.RawPatch("application/merge-patch+json", []byte(`{"status":`+status+`}`)), client.DryRunAll)).To(refusal(field))
		}
	})

	It("does not take another's Work by getting its name first", func(ctx SpecContext) {
		first, second := tenantsWithOneHash(ns)
		hub.Make(ctx, &corev1.Namespace{ObjectMeta: named("", first)}, &corev1.Namespace{ObjectMeta: named("", second)})
		tenant, squatter := tenantOf(ctx, first, tenantRole), newConfigMap(first, "app", "mine")
		tenant.Make(ctx, newPolicy(first, "all", on(m1), configMaps), squatter)
		awaitAppliedIn(ctx, m1, first, "app-configmap")
		hub.Make(ctx, newPolicy(second, "all", on(m1), configMaps), newConfigMap(second, "app", "theirs"))
		theirs := Await(ctx, m1, second, "app", holdsValue("theirs"))
		taken := workFor(ctx, Default, first, "app-configmap", m1)
		Expect(theirs.Annotations["work.karmada.io/name"]).To(HavePrefix(taken.Name + "-"))

		Expect(tenant.Delete(ctx, squatter)).To(Succeed())
		AwaitGone[Work](ctx, hub, taken.Namespace, taken.Name)
		Expect(Get[corev1.ConfigMap](ctx, Default, m1, second, "app").ResourceVersion).To(Equal(theirs.ResourceVersion))
	})

	It("holds back no other namespace's change by a RolloutPolicy, and cannot forge a rollout's record", func(ctx SpecContext) {
		tenant := tenantOf(ctx, ns, everyRightRole)
		gate := func(selector string) *unstructured.Unstructured {
			return tenantObject("navarch.io/v1alpha1", "RolloutPolicy", ns, "gate",
				"spec: {resourceSelectors: [{apiVersion: v1, kind: ConfigMap, %s}], stages: [{name: all, approval: Manual}]}", selector)
		}
		Expect(tenant.Create(ctx, gate("namespace: "+other))).To(refusal("must be the policy's own"))
		mine, theirs := newConfigMap(ns, "app", "1"), newConfigMap(other, "app", "1")
		tenant.Make(ctx, gate("name: app"), newPolicy(ns, "all", on(m1), configMaps), mine)
		hub.Make(ctx, newPolicy(other, "all", on(m1), configMaps), theirs)
		awaitAppliedIn(ctx, m1, ns, "app-configmap")
		awaitAppliedIn(ctx, m1, other, "app-configmap")
		tenant.Merge(ctx, mine, `{"data":{"key":"2"}}`)
		hub.Merge(ctx, theirs, `{"data":{"key":"2"}}`)
		Await(ctx, m1, other, "app", holdsValue("2"))
		staged := Await(ctx, tenant, ns, "app-configmap", func(g Gomega, s *v1alpha1.StagedRollout) { g.Expect(s.Status.Revision).To(BeEquivalentTo(2)) })
		holdsValue("1")(Default, Get[corev1.ConfigMap](ctx, Default, m1, ns, "app"))
		Expect(Exists[v1alpha1.StagedRollout](ctx, hub, other, "app-configmap")).To(BeFalse())

		Expect(tenant.Status().Patch(ctx, staged, client.RawPatch("application/merge-patch+json", []byte(`{"status":{"revision":1}}`)))).To(refusal("only Navarch keeps"))
		Expect(tenant.Create(ctx, &v1alpha1.StagedRollout{ObjectMeta: named(ns, "forged"), Spec: staged.Spec})).To(refusal("only Navarch keeps"))
		Expect(tenant.Create(ctx, &v1alpha1.RolloutRevision{ObjectMeta: named(ns, "forged"), Data: []byte("x")})).To(refusal("only Navarch keeps"))
	})

	It("is not taken for another's workload by forged marks on its Pods", func(ctx SpecContext) {
		tenant := tenantOf(ctx, ns, tenantRole)
		hub.Make(ctx, newPolicy(other, "all", on(m1), configMaps), newConfigMap(other, "theirs", "v"), newPolicy(ns, "pods", on(m1), coreSelector("Pod")))
		theirs := Await[corev1.ConfigMap](ctx, m1, other, "theirs")
		node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: ns, Labels: map[string]string{"owner": ns}},
			Spec: corev1.NodeSpec{Taints: []corev1.Taint{{Key: "example.com/reserved", Effect: corev1.TaintEffectNoSchedule}}}}
		m1.Make(ctx, node)
		pending := func(name string) *corev1.Pod {
			pod := &corev1.Pod{ObjectMeta: named(ns, name), Spec: podTemplate(name).Spec}
			pod.Spec.NodeSelector = node.Labels
			return pod
		}
		// As a controller in the member makes it from the tenant's Pod template, and later lets it go.
		forged := pending("forged")
		forged.Labels, forged.Annotations = theirs.Labels, theirs.Annotations
		Await[corev1.ServiceAccount](ctx, m1, ns, "default")
		m1.Make(ctx, forged)
		tenant.Make(ctx, pending("honest"))
		blocked := haveCondition(v1alpha1.ConditionTaintsTolerated, metav1.ConditionFalse)
		Await(ctx, hub, ns, "honest-pod", func(g Gomega, b *Binding) { g.Expect(b.Status.Conditions).To(blocked) })
		Expect(workFor(ctx, Default, other, "theirs-configmap", m1).Status.Conditions).NotTo(blocked)
	})

	It("steers no other workload by an autoscaler or an affinity group of the same name", func(ctx SpecContext) {
		tenant := tenantOf(ctx, ns, tenantRole)
		apart := placementFrom("clusterAffinity: {clusterNames: [member1]}, workloadAffinity: {antiAffinity: {groupByLabelKey: quorum}}")
		inGroup := func(namespace string) *appsv1.Deployment {
			web := newDeployment(namespace, "web", 1)
			web.Labels = map[string]string{"quorum": "x"}
			return web
		}
		tenant.Make(ctx, newPolicy(ns, "apart", apart, deployments), inGroup(ns),
			newPolicy(ns, "scaling", on(m1), Selector{APIVersion: "autoscaling/v2", Kind: "HorizontalPodAutoscaler"}))
		awaitScheduled(ctx, ns, "web", HaveKey(m1.Name))
		hub.Make(ctx, newPolicy(other, "apart", apart, deployments), inGroup(other))
		awaitScheduled(ctx, other, "web", HaveKey(m1.Name))

		tenant.Make(ctx, &autoscalingv2.HorizontalPodAutoscaler{ObjectMeta: named(ns, "web"), Spec: autoscalingv2.HorizontalPodAutoscalerSpec{
			ScaleTargetRef: autoscalingv2.CrossVersionObjectReference{APIVersion: "apps/v1", Kind: "Deployment", Name: "web"}, MaxReplicas: 2,
		}})
		Await(ctx, hub, ns, "web", func(g Gomega, d *appsv1.Deployment) {
			g.Expect(d.Annotations).To(HaveKey(v1alpha1.AutoscaledByAnnotation))
		})
		Expect(Get[appsv1.Deployment](ctx, Default, hub, other, "web").Annotations).NotTo(HaveKey(v1alpha1.AutoscaledByAnnotation))
	})
})

var _ = Describe("A tenant's workloads", func() {
	const enforce = "pod-security.kubernetes.io/enforce"
	// unrestricted is a Pod that the level restricted refuses.
	unrestricted := func(namespace string) *corev1.Pod {
		return &corev1.Pod{ObjectMeta: named(namespace, "pod"), Spec: podTemplate("pod").Spec}
	}

	It("wait for their namespace's Pod Security labels, also where the member has its own Namespace", func(ctx SpecContext) {
		name := strings.Replace(fleet.Namespace(ctx), "spec", "secured", 1)
		m2.Make(ctx, &corev1.Namespace{ObjectMeta: named("", name)})
		namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{enforce: "restricted"}}}
		hub.Make(ctx, namespace)
		tenant := tenantOf(ctx, name, tenantRole)
		tenant.Make(ctx, newPolicy(name, "all", on(m1, m2), deployments, configMaps), newDeployment(name, "web", 1), newConfigMap(name, "settings", "v"))
		Await[appsv1.Deployment](ctx, m1, name, "web")
		Expect(m1.Create(ctx, unrestricted(name), client.DryRunAll)).To(MatchError(ContainSubstring("violates PodSecurity")))
		awaitUnappliedIn(ctx, m2, name, "web-deployment", And(ContainSubstring("to have its Pod Security labels"), ContainSubstring("conflict")))
		Await[corev1.ConfigMap](ctx, m2, name, "settings")
		Expect(Exists[appsv1.Deployment](ctx, m2, name, "web")).To(BeFalse())

		hub.Merge(ctx, namespace, `{"metadata":{"annotations":{"work.karmada.io/conflict-resolution":"overwrite"}}}`)
		Await[appsv1.Deployment](ctx, m2, name, "web")
		Expect(Get[corev1.Namespace](ctx, Default, m2, "", name).Labels).To(HaveKeyWithValue(enforce, "restricted"))
	})

	It("wait for a Namespace with Pod Security labels that a policy has yet to send", func(ctx SpecContext) {
		name := strings.Replace(fleet.Namespace(ctx), "spec", "sent", 1)
		m1.Make(ctx, &corev1.Namespace{ObjectMeta: named("", name)})
		policy := newClusterPolicy(name, on(m1), Selector{APIVersion: "v1", Kind: "Namespace", Name: name})
		policy.Spec.ConflictResolution, policy.Spec.DependentOverrides = "Overwrite", []string{name}
		hub.Make(ctx, policy, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{
			Name: name, Labels: map[string]string{enforce: "baseline", "namespace.karmada.io/skip-auto-propagation": "true"},
		}})
		awaitAdmitted(ctx, policy)
		tenantOf(ctx, name, tenantRole).Make(ctx, newPolicy(name, "all", on(m1), deployments), newDeployment(name, "web", 1))
		awaitUnappliedIn(ctx, m1, name, "web-deployment", ContainSubstring("to have its Pod Security labels"))

		hub.Merge(ctx, policy, `{"spec":{"dependentOverrides":null}}`)
		Await[appsv1.Deployment](ctx, m1, name, "web")
		Expect(Get[corev1.Namespace](ctx, Default, m1, "", name).Labels).To(HaveKeyWithValue(enforce, "baseline"))
	})

	It("wait for Pod Security labels that are held up on the hub", func(ctx SpecContext) {
		ns := fleet.Namespace(ctx)
		tenant := tenantOf(ctx, ns, tenantRole)
		broken := newOverride("", ns, "resourceSelectors: [{apiVersion: v1, kind: Namespace, name: %s}], overriders: {plaintext: [{operator: replace, path: /no/such, value: 1}]}", ns)
		hub.Make(ctx, broken)
		awaitEventSaying(ctx, "default", ns, "ApplyOverridePolicyFailed", m1.Name)
		hub.Merge(ctx, &corev1.Namespace{ObjectMeta: named("", ns)}, `{"metadata":{"labels":{%q:"baseline"}}}`, enforce)
		tenant.Make(ctx, newPolicy(ns, "all", on(m1), deployments), newDeployment(ns, "web", 1))
		awaitUnappliedIn(ctx, m1, ns, "web-deployment", ContainSubstring("to have its Pod Security labels"))
		Expect(Exists[appsv1.Deployment](ctx, m1, ns, "web")).To(BeFalse())

		By("taking an administrator's override for the member's level")
		hub.Merge(ctx, broken, `{"spec":{"overriders":{"plaintext":null,"labelsOverrider":[{"operator":"add","value":{%q:"restricted"}}]}}}`, enforce)
		Await[appsv1.Deployment](ctx, m1, ns, "web")
		Expect(Get[corev1.Namespace](ctx, Default, m1, "", ns).Labels).To(HaveKeyWithValue(enforce, "restricted"))
	})
})
