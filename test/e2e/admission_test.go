package e2e

import (
	"context"
	"fmt"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"
)

var _ = Describe("Admission", Label("skew"), func() {
	const accepted = ""
	// try creates an object, given as YAML, as a dry run. It must be refused with some text, or accepted.
	try := func(ctx context.Context, refusal string, isRefusal func(error) bool, format string, args ...any) {
		GinkgoHelper()
		object := &unstructured.Unstructured{}
		Expect(yaml.Unmarshal(fmt.Appendf(nil, format, args...), object)).To(Succeed())
		err := hub.Create(ctx, object, client.DryRunAll, client.FieldValidation("Strict"))
		if refusal == accepted {
			Expect(err).NotTo(HaveOccurred())
			return
		}
		Expect(err).To(MatchError(ContainSubstring(refusal)))
		Expect(err).To(MatchError(isRefusal, "a refusal with the right status code"))
	}
	const policyYAML = `{apiVersion: policy.karmada.io/v1alpha1, kind: %s, metadata: {name: p, namespace: default, annotations: {%s}}, spec: {%s}}`
	tryPolicies := func(ctx context.Context, annotations, spec, refusal string) {
		GinkgoHelper()
		if !strings.Contains(spec, "resourceSelectors") {
			spec = "resourceSelectors: [{apiVersion: v1, kind: ConfigMap}], " + spec
		}
		for _, kind := range []string{"PropagationPolicy", "ClusterPropagationPolicy"} {
			try(ctx, refusal, apierrors.IsForbidden, policyYAML, kind, annotations, spec)
		}
	}
	affinity := func(text string) string { return "placement: {clusterAffinity: {" + text + "}}" }
	spread := func(text string) string { return "placement: {spreadConstraints: [" + text + "]}" }
	toleration := func(text string) string { return "placement: {clusterTolerations: [{" + text + "}]}" }
	application := func(text string) string { return "propagateDeps: true, failover: {application: {" + text + "}}" }
	state := func(text string) string { return "failover: {cluster: {statePreservation: {rules: [" + text + "]}}}" }

	DescribeTable("of a policy", func(ctx SpecContext, spec, refusal string) { tryPolicies(ctx, "", spec, refusal) },
		Entry("with no placement", "", accepted),
		Entry("with all that is supported", `resourceSelectors: [{apiVersion: apps/v1, kind: Deployment, namespace: default, name: a}], priority: 3, preemption: Always,
			activationPreference: Lazy, conflictResolution: Overwrite, preserveResourcesOnDeletion: true, propagateDeps: false, schedulerName: default-scheduler,
			suspension: {dispatching: false, dispatchingOnClusters: {clusterNames: [a]}},
			placement: {clusterTolerations: [{operator: Exists}, {key: a, value: b, effect: NoExecute}],
			clusterAffinity: {clusterNames: [a], exclude: [b], fieldSelector: {matchExpressions: [{key: zone, operator: NotIn, values: [z]}]},
			labelSelector: {matchLabels: {example.com/a: ""}, matchExpressions: [{key: b, operator: Exists}, {key: c, operator: In, values: [d]}]}},
			replicaScheduling: {replicaDivisionPreference: Weighted, weightPreference: {staticWeightList: [{targetCluster: {}, weight: 1}]}}}`, accepted),
		Entry("with all of scheduling", `schedulerName: mine, schedulePriority: {priorityClassName: a, priorityClassSource: KubePriorityClass},
			placement: {clusterAffinities: [{affinityName: example.com/a, clusterNames: [a]}, {affinityName: b}],
			spreadConstraints: [{maxGroups: 3}, {spreadByField: zone, minGroups: 2}, {spreadByLabel: rack, minGroups: 2, maxGroups: 2}, {spreadByLabel: room}],
			workloadAffinity: {affinity: {groupByLabelKey: a}, antiAffinity: {groupByLabelKey: b}},
			replicaScheduling: {replicaDivisionPreference: Aggregated, weightPreference: {dynamicWeight: AvailableReplicas}}}`, accepted),
		Entry("with a spread by label alone", spread("{spreadByLabel: rack}"), accepted),
		Entry("with a spread by field and label", spread("{spreadByField: cluster, spreadByLabel: rack}"), "not both"),
		Entry("with a spread by a bad label", spread(`{spreadByLabel: "a b"}`), "spreadByLabel must be a label key"),
		Entry("with a negative minGroups", spread("{minGroups: -1}"), "minGroups cannot be negative"),
		Entry("with a negative maxGroups", spread("{maxGroups: -1}"), "maxGroups cannot be negative"),
		Entry("with maxGroups below minGroups", spread("{minGroups: 3, maxGroups: 2}"), "below minGroups"),
		Entry("with a spread by cluster twice", spread("{spreadByField: cluster}, {maxGroups: 1}"), "repeats a spreadByField"),
		Entry("with a spread by region alone", spread("{spreadByField: region}"), "need one by cluster too"),
		Entry("with an affinity name twice", "placement: {clusterAffinities: [{affinityName: a}, {affinityName: a}]}", "affinityName must be different"),
		Entry("with a bad affinity name", `placement: {clusterAffinities: [{affinityName: "a b"}]}`, "like a label key"),
		Entry("with a bad selector in an affinity group", `placement: {clusterAffinities: [
			{affinityName: a, fieldSelector: {matchExpressions: [{key: rack, operator: In, values: [a]}]}}]}`, "provider, region and zone"),
		Entry("with a bad workload affinity key", `placement: {workloadAffinity: {antiAffinity: {groupByLabelKey: "a b"}}}`, "must be a label key"),
		Entry("with one key to join and to avoid", "placement: {workloadAffinity: {affinity: {groupByLabelKey: a}, antiAffinity: {groupByLabelKey: a}}}", "different keys"),
		Entry("with no priority class", `schedulePriority: {priorityClassName: "", priorityClassSource: KubePriorityClass}`, "must name a PriorityClass"),
		Entry("with an empty kind", `resourceSelectors: [{apiVersion: v1, kind: ""}]`, "a kind such as Deployment"),
		Entry("with a bad apiVersion", `resourceSelectors: [{apiVersion: a/b/c, kind: A}]`, "an apiVersion such as apps/v1"),
		Entry("that preempts without names", "preemption: Always", "needs a name"),
		Entry("with both forms of affinity", "placement: {clusterAffinity: {}, clusterAffinities: [{affinityName: a}]}", "exclude each other"),
		Entry("with an unknown field key", affinity("fieldSelector: {matchExpressions: [{key: rack, operator: In, values: [a]}]}"), "provider, region and zone"),
		Entry("with an unknown field operator", affinity("fieldSelector: {matchExpressions: [{key: zone, operator: Gt, values: [a]}]}"), "In and NotIn"),
		Entry("with no field values", affinity("fieldSelector: {matchExpressions: [{key: zone, operator: In}]}"), "at least one value"),
		Entry("with In and no label values", affinity("labelSelector: {matchExpressions: [{key: a, operator: In}]}"), "In or NotIn with values"),
		Entry("with a bad label value", `resourceSelectors: [{apiVersion: v1, kind: A, labelSelector: {matchLabels: {a: "b c"}}}]`, "no label can have"),
		Entry("with a bad label prefix", affinity("labelSelector: {matchLabels: {a..b/c: d}}"), "no label can have"),
		Entry("with a bad selector in a weight", `placement: {replicaScheduling: {weightPreference: {staticWeightList: [
			{weight: 1, targetCluster: {labelSelector: {matchExpressions: [{key: "-", operator: Exists}]}}}]}}}`, "no label can have"),
		Entry("with Exists and a value", toleration("key: a, operator: Exists, value: b"), "Exists with no value"),
		Entry("with Equal and no key", toleration("value: b"), "Equal with a key"),
		Entry("with an unknown effect", toleration("key: a, effect: Never"), "the effect NoSchedule"),
		Entry("with both suspensions", "suspension: {dispatching: true, dispatchingOnClusters: {clusterNames: [a]}}", "already suspends every member"),
		Entry("with all of failover", `propagateDeps: true, placement: {clusterTolerations: [{key: a, effect: NoExecute, tolerationSeconds: 5}]}, failover: {
			application: {decisionConditions: {tolerationSeconds: 0}, gracePeriodSeconds: 1, statePreservation: {rules: [{aliasLabelName: a.io/b, jsonPath: "{.a}-{.b[0].c}"}]}},
			cluster: {purgeMode: Directly, statePreservation: {rules: [{aliasLabelName: a.io/b, jsonPath: '{.a[?(@.type=="B")].c}'}]}}}`, accepted),
		Entry("with application failover and no dependencies", "failover: {application: {decisionConditions: {}}}", "needs propagateDeps"),
		Entry("with a negative time to be unhealthy", application("decisionConditions: {tolerationSeconds: -1}"), "cannot be negative"),
		Entry("with no grace period", application("decisionConditions: {}, gracePeriodSeconds: 0"), "must be above 0"),
		Entry("with a grace period and no grace", application("decisionConditions: {}, gracePeriodSeconds: 5, purgeMode: Never"), "only with the purgeMode Gracefully"),
		Entry("with a bad label for state", state(`{aliasLabelName: "a b", jsonPath: "{.a}"}`), "be a label key"),
		Entry("with a label for state twice", state(`{aliasLabelName: a, jsonPath: "{.a}"}, {aliasLabelName: a, jsonPath: "{.b}"}`), "must be different"),
		Entry("with a path to state that lacks braces", state(`{aliasLabelName: a, jsonPath: .a}`), "as in {.checkpoint.id}"),
		Entry("with a path to state that searches", state(`{aliasLabelName: a, jsonPath: "{..a}"}`), "names one value"),
		Entry("with seconds for a taint that evicts nothing", toleration("key: a, effect: NoSchedule, tolerationSeconds: 5"), "only for NoExecute"),
	)

	DescribeTable("of a policy's annotations", func(ctx SpecContext, annotations, refusal string) { tryPolicies(ctx, annotations, "", refusal) },
		Entry("that are supported", "navarch.io/status: PerMember, navarch.io/on-drift: Report, navarch.io/failback-after: 1h30m", accepted),
		Entry("with an unknown status mode", "navarch.io/status: Max", "Sum or PerMember"),
		Entry("with an unknown answer to drift", "navarch.io/on-drift: Ignore", "Revert or Report"),
		Entry("that fail back after no duration", "navarch.io/failback-after: soon", "a duration such as"),
		Entry("that fail back after a negative duration", "navarch.io/failback-after: -5m", "a duration such as"),
	)

	DescribeTable("of a ClusterTaintPolicy", func(ctx SpecContext, spec, refusal string) {
		refused := func(err error) bool { return apierrors.IsForbidden(err) || apierrors.IsInvalid(err) }
		try(ctx, refusal, refused, `{apiVersion: policy.karmada.io/v1alpha1, kind: ClusterTaintPolicy, metadata: {name: p}, spec: {%s}}`, spec)
	},
		Entry("with all that is supported", `targetClusters: {labelSelector: {matchLabels: {a: b}}}, taints: [{key: a, effect: NoExecute}, {key: a, value: b, effect: NoSchedule}],
			addOnConditions: [{conditionType: Ready, operator: NotIn, statusValues: ["True"]}]`, accepted),
		Entry("with a taint twice", "taints: [{key: a, effect: NoExecute}, {key: a, value: b, effect: NoExecute}]", "same key and effect"),
		Entry("with a bad key", `taints: [{key: "a b", effect: NoExecute}]`, "spec.taints[0].key"),
		Entry("with the taint of a drain", "taints: [{key: navarch.io/drain, effect: NoExecute}]", "use another key"),
		Entry("with an unknown operator", `taints: [{key: a, effect: NoExecute}], addOnConditions: [{conditionType: Ready, operator: Is, statusValues: ["True"]}]`, "operator"),
		Entry("with a bad selector", "taints: [{key: a, effect: NoExecute}], targetClusters: {labelSelector: {matchExpressions: [{key: a, operator: In}]}}", "In or NotIn with values"),
	)

	It("takes the example of failover", func(ctx SpecContext) {
		Expect(hub.Kubectl(ctx, "create", "--dry-run=server", "-f", "../../examples/failover").OK()).To(ContainSubstring("/shop created"))
	})

	It("lets only a cluster-wide policy select in another namespace", func(ctx SpecContext) {
		const spec = "resourceSelectors: [{apiVersion: v1, kind: ConfigMap, namespace: other}]"
		try(ctx, "must be the policy's own", apierrors.IsForbidden, policyYAML, "PropagationPolicy", "", spec)
		try(ctx, accepted, nil, policyYAML, "ClusterPropagationPolicy", "", spec)
	})

	It("refuses a change of a policy's ID, and an update that breaks a rule", func(ctx SpecContext) {
		ns := fleet.Namespace(ctx)
		for label, policy := range map[string]client.Object{policyIDKey: newPolicy(ns, "p", on(), configMaps), clusterPolicyIDKey: newClusterPolicy(ns, on(), configMapNamed(ns, ""))} {
			hub.Make(ctx, policy)
			awaitAdmitted(ctx, policy)
			patch := func(text string) error {
				return hub.Patch(ctx, policy, client.RawPatch(types.MergePatchType, []byte(text)))
			}
			Expect(patch(`{"metadata":{"labels":{"` + label + `":"other"}}}`)).To(MatchError(ContainSubstring(label + " cannot be changed")))
			Expect(patch(`{"spec":{"preemption":"Always"}}`)).To(MatchError(ContainSubstring("needs a name")))
			Expect(patch(`{"spec":{"schedulerName":"mine"}}`)).To(MatchError(ContainSubstring("spec.schedulerName cannot be changed")))
		}
	})

	const clusterYAML = `{apiVersion: cluster.karmada.io/v1alpha1, kind: Cluster, metadata: {name: %s}, spec: {%s}}`
	models := func(ranges ...string) string {
		for i, r := range ranges {
			ranges[i] = fmt.Sprintf("{grade: %d, ranges: [{%s}]}", i, r)
		}
		return "resourceModels: [" + strings.Join(ranges, ", ") + "]"
	}
	DescribeTable("of a Cluster", func(ctx SpecContext, spec, refusal string) {
		if !strings.Contains(spec, "syncMode") {
			spec = "syncMode: Push, " + spec
		}
		try(ctx, refusal, apierrors.IsInvalid, clusterYAML, "c", spec)
	},
		Entry("with the default models", "", accepted),
		Entry("with all that is supported", `apiEndpoint: "https://[::1]:6443/k8s", proxyURL: "socks5://127.0.0.1:1080", secretRef: {namespace: a, name: b},
			provider: a, region: b, zones: [c, d], taints: [{key: a, effect: NoSchedule}, {key: a, effect: PreferNoSchedule}], `+
			models("name: cpu, min: 0, max: 1", "name: cpu, min: 1000m, max: 2"), accepted),
		Entry("in pull mode, with a credential", "syncMode: Pull, secretRef: {namespace: a, name: b}", "holds no credential"),
		Entry("with an impersonator", "impersonatorSecretRef: {namespace: a, name: b}", "spec.impersonatorSecretRef"),
		Entry("with no scheme", `apiEndpoint: "127.0.0.1:6443"`, "spec.apiEndpoint"),
		Entry("with a user in the endpoint", `apiEndpoint: "https://me@127.0.0.1"`, "spec.apiEndpoint"),
		Entry("with a query in the endpoint", `apiEndpoint: "https://127.0.0.1/?a"`, "spec.apiEndpoint"),
		Entry("with a password for its proxy", `proxyURL: "http://me:hush@127.0.0.1"`, "proxyPassword"),
		Entry("with a credential in a proxy header", "proxyHeader: {Proxy-Authorization: hush}", "headers with credentials"),
		Entry("with another proxy header", "proxyHeader: {X-Tenant: north}", accepted),
		Entry("with an ftp proxy", `proxyURL: "ftp://127.0.0.1"`, "spec.proxyURL"),
		Entry("with half a secretRef", `secretRef: {namespace: "", name: b}`, "needs a namespace and a name"),
		Entry("with zone and zones", "zone: a, zones: [b]", "use zones"),
		Entry("with a bad region", `region: "a b"`, "spec.region"),
		Entry("with a bad zone", `zones: ["a b"]`, "spec.zones[0]"),
		Entry("with a bad taint key", `taints: [{key: "a b", effect: NoSchedule}]`, "spec.taints[0].key"),
		Entry("with a bad taint effect", "taints: [{key: a, effect: Never}]", "spec.taints[0].effect"),
		Entry("with a taint twice", "taints: [{key: a, effect: NoSchedule}, {key: a, value: b, effect: NoSchedule}]", "same key and effect"),
		Entry("with a grade twice", "resourceModels: [{grade: 0, ranges: [{name: cpu, min: 0, max: 1}]}, {grade: 0, ranges: [{name: cpu, min: 1, max: 2}]}]", "same grade"),
		Entry("with models of different resources", models("name: cpu, min: 0, max: 1", "name: memory, min: 1, max: 2"), "same resources"),
		Entry("with an empty range", models("name: cpu, min: 1, max: 1"), "above its min"),
		Entry("with a gap between grades", models("name: cpu, min: 0, max: 1", "name: cpu, min: 2, max: 3"), "where the one below it ends"),
	)

	It("takes a Cluster's name only if it is a DNS label of at most 48 characters", func(ctx SpecContext) {
		try(ctx, accepted, nil, clusterYAML, strings.Repeat("a", 48), "syncMode: Push")
		for _, name := range []string{strings.Repeat("a", 49), "a.b"} {
			try(ctx, "at most 48", apierrors.IsInvalid, clusterYAML, name, "syncMode: Push")
		}
	})

	It("takes a Work only in an execution namespace", func(ctx SpecContext) {
		const work = `{apiVersion: work.karmada.io/v1alpha1, kind: Work, metadata: {name: w, namespace: %s}, spec: {}}`
		try(ctx, accepted, nil, work, "karmada-es-member1")
		try(ctx, "create it in karmada-es-<cluster>", apierrors.IsForbidden, work, "default")
	})

	const bindingYAML = `{apiVersion: work.karmada.io/v1alpha2, kind: %s, metadata: {name: b, namespace: default},
		spec: {resource: {apiVersion: v1, kind: A, name: a, namespace: %q}, %s}}`
	DescribeTable("of a binding", func(ctx SpecContext, spec, refusal string) {
		try(ctx, refusal, apierrors.IsForbidden, bindingYAML, "ResourceBinding", "default", spec)
		try(ctx, refusal, apierrors.IsForbidden, bindingYAML, "ClusterResourceBinding", "", spec)
	},
		Entry("with empty settings", "propagateDeps: false, requiredBy: [], failover: {}, placement: {spreadConstraints: []}", accepted),
		Entry("with failover", "failover: {cluster: {}}", accepted),
		Entry("with all of scheduling", `schedulePriority: {priority: 1}, components: [{name: a, replicas: 1}, {name: b, replicas: 1}],
			gracefulEvictionTasks: [{fromCluster: a, reason: B, producer: c, purgeMode: Never, suppressDeletion: true}],
			suspension: {scheduling: true}, clusters: [{name: b}], placement: {spreadConstraints: [{maxGroups: 1}]}`, accepted),
		Entry("with a component twice", "components: [{name: a, replicas: 1}, {name: a, replicas: 1}]", "a name of its own"),
		Entry("with a nameless component", `components: [{name: "", replicas: 1}]`, "a name of its own"),
		Entry("with two tasks for a member", "gracefulEvictionTasks: [{fromCluster: a, reason: B, producer: c}, {fromCluster: a, reason: D, producer: c}]", "one task for each"),
		Entry("with a task that purges at once", "gracefulEvictionTasks: [{fromCluster: a, reason: B, producer: c, purgeMode: Directly}]", accepted),
		Entry("with a task that preserves state", "gracefulEvictionTasks: [{fromCluster: a, reason: B, producer: c, preservedLabelState: {a: b}}]", accepted),
	)

	It("takes workload affinity groups only in a namespace", func(ctx SpecContext) {
		const groups = "workloadAffinityGroups: {affinityGroup: a=b}"
		try(ctx, accepted, nil, bindingYAML, "ResourceBinding", "default", groups)
		try(ctx, "within a namespace", apierrors.IsForbidden, bindingYAML, "ClusterResourceBinding", "", groups)
	})

	It("takes a binding only in its template's namespace", func(ctx SpecContext) {
		for _, kind := range []string{"ResourceBinding", "ClusterResourceBinding"} {
			try(ctx, "the binding's own namespace", apierrors.IsForbidden, bindingYAML, kind, "other", "")
		}
	})

	DescribeTable("warns", func(ctx SpecContext, manifest string, warning OmegaMatcher) {
		session := hub.Kubectl(ctx, "create", "--dry-run=server", "--validate=false", "-f", "-").Stdin("---\n"+manifest).Start().Wait("1m", "10ms")
		Expect(session.ExitCode()).To(BeZero(), "%s", session.Err.Contents())
		Expect(string(session.Err.Contents())).To(warning)
	},
		Entry("of no taint", fmt.Sprintf(clusterYAML, "c", "syncMode: Push, taints: [{key: a, effect: NoExecute}]"), BeEmpty()),
		Entry("that a forced drain leaves nothing", fmt.Sprintf(clusterYAML, "c", "syncMode: Push, taints: [{key: navarch.io/drain, value: force, effect: NoExecute}]"), ContainSubstring("removes from this member")),
		Entry("that an APIService acts on the hub", `{apiVersion: apiregistration.k8s.io/v1, kind: APIService, metadata: {name: v1.warn.example.com},
  spec: {group: warn.example.com, version: v1, groupPriorityMinimum: 1, versionPriority: 1, service: {namespace: a, name: b}}}`, ContainSubstring("put it in a Work")),
		Entry("that a conversion webhook acts on the hub", crdConvertedBy("{strategy: Webhook, webhook: {conversionReviewVersions: [v1], clientConfig: {service: {namespace: a, name: b}}}}"),
			ContainSubstring("put it in a Work")),
		Entry("of no other CRD", crdConvertedBy("{strategy: None}"), BeEmpty()),
	)

	It("protects labelled objects of any kind from deletion, and holds their namespace", func(ctx SpecContext) {
		const label = "resourcetemplate.karmada.io/deletion-protected"
		ns := fleet.Namespace(ctx)
		configMap, other := newConfigMap(ns, "protected", "1"), newConfigMap(ns, "other", "1")
		other.Labels = map[string]string{label: "Never"}
		protected := []client.Object{configMap, newPolicy(ns, "p", on(), deployments), &rbacv1.ClusterRole{ObjectMeta: named("", ns)}}
		for _, object := range protected {
			object.SetLabels(map[string]string{label: "Always"})
			hub.Make(ctx, object)
			Expect(hub.Delete(ctx, object)).To(And(MatchError(apierrors.IsForbidden, "IsForbidden"), MatchError(ContainSubstring("This resource is protected by the label "+label))))
		}
		hub.Make(ctx, other)
		Expect(hub.Delete(ctx, other)).To(Succeed())

		Expect(hub.Delete(ctx, &corev1.Namespace{ObjectMeta: named("", ns)})).To(Succeed())
		Await(ctx, hub, "", ns, func(g Gomega, n *corev1.Namespace) {
			g.Expect(n.Status.Conditions).To(ContainElement(HaveField("Message", ContainSubstring("This resource is protected"))))
		})
		for _, object := range protected {
			hub.Merge(ctx, object, `{"metadata":{"labels":{%q:null}}}`, label)
			Expect(client.IgnoreNotFound(hub.Delete(ctx, object))).To(Succeed())
		}
	})
})

func crdConvertedBy(conversion string) string {
	return `{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: as.warn.example.com},
  spec: {group: warn.example.com, scope: Cluster, names: {kind: A, plural: as}, conversion: ` + conversion + `,
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]}}`
}
