package toleration_test

import (
	"fmt"
	"slices"
	"time"

	policyv1alpha1 "github.com/karmada-io/api/policy/v1alpha1"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"pgregory.net/rapid"
	"sigs.k8s.io/yaml"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/node/toleration"
)

var epoch = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

func object(format string, args ...any) *unstructured.Unstructured {
	o := &unstructured.Unstructured{}
	Expect(yaml.Unmarshal(fmt.Appendf(nil, format, args...), o)).To(Succeed())
	return o
}

func workload(kind, tolerations string) *unstructured.Unstructured {
	group := map[string]string{"Job": "batch", "Deployment": "apps"}[kind]
	return object(`{apiVersion: %s/v1, kind: %s, metadata: {name: w}, spec: {template: {spec: {containers: [{name: c}] %s}}}}`, group, kind, tolerations)
}

func keys(o *unstructured.Unstructured) (keys []string) {
	list, _, _ := unstructured.NestedSlice(o.Object, "spec", "template", "spec", "tolerations")
	for _, toleration := range list {
		keys = append(keys, fmt.Sprint(toleration.(map[string]any)["key"]))
	}
	return keys
}

func policy(name string, when v1alpha1.When, keys ...string) toleration.Policy {
	p := toleration.Policy{Policy: name, Since: metav1.NewTime(epoch), Spec: v1alpha1.TolerationSpec{When: when}}
	for _, key := range keys {
		p.Spec.Tolerations = append(p.Spec.Tolerations, corev1.Toleration{Key: key, Operator: "Exists", Effect: "NoSchedule"})
	}
	return p
}

func taint(key string) corev1.Taint { return corev1.Taint{Key: key, Effect: "NoSchedule"} }

func seen(keys ...string) (taints []v1alpha1.SeenTaint) {
	for _, key := range keys {
		taints = append(taints, v1alpha1.SeenTaint{Key: key, Effect: "NoSchedule"})
	}
	return taints
}

var _ = Describe("Adding tolerations", func() {
	always := []toleration.Policy{policy("p", v1alpha1.Always, "a")}

	DescribeTable("finds every Pod template", func(kind, spec string, paths ...string) {
		o := object(`{apiVersion: v1, kind: %s, metadata: {name: w}, spec: `+spec+`}`, kind, "{containers: [{name: c}]}")
		result := toleration.Delivered(o, nil, always, nil)
		var record map[string]any
		Expect(yaml.Unmarshal([]byte(o.GetAnnotations()[v1alpha1.TolerationsAnnotation]), &record)).To(Succeed())
		Expect(record).To(HaveLen(len(paths)))
		for _, path := range paths {
			Expect(record).To(HaveKey(path))
		}
		Expect(slices.Contains(result.Skipped, "p")).To(Equal(len(paths) == 0))
	},
		Entry(nil, "Pod", "%s", "/spec"),
		Entry(nil, "ReplicationController", "{template: {spec: %s}}", "/spec/template/spec"),
		Entry(nil, "CronJob", "{jobTemplate: {spec: {template: {spec: %s}}}}", "/spec/jobTemplate/spec/template/spec"),
		Entry(nil, "Training", "{tasks: [{template: {spec: %[2]s}}, {template: {spec: %[2]s}}]}", "/spec/tasks/0/template/spec", "/spec/tasks/1/template/spec"),
		Entry(nil, "Monitor", "%s"),
	)

	DescribeTable("adds none that the author's own covers", func(own string, added bool) {
		o := workload("Deployment", ", tolerations: ["+own+"]")
		toleration.Delivered(o, nil, always, nil)
		Expect(slices.Contains(keys(o)[1:], "a")).To(Equal(added))
	},
		Entry(nil, "{operator: Exists}", false), Entry(nil, "{key: a, operator: Exists}", false),
		Entry(nil, "{key: a}", true), Entry(nil, "{key: a, operator: Exists, effect: NoExecute}", true), Entry(nil, "{key: b, operator: Exists}", true))

	It("keeps what was added, in its order, when taints come and go", func() {
		policies := []toleration.Policy{policy("p", v1alpha1.TaintPresent, "a", "b", "c")}
		var live *unstructured.Unstructured
		for _, step := range []struct{ taints, want []string }{{nil, nil}, {[]string{"b"}, []string{"b"}}, {[]string{"a"}, []string{"b", "a"}}, {nil, []string{"b", "a"}}} {
			desired := workload("Deployment", "")
			toleration.Delivered(desired, live, policies, seen(step.taints...))
			Expect(keys(desired)).To(Equal(step.want))
			live = desired
		}
	})

	It("leaves a started Job as it is and says so, but changes one that has not begun", func() {
		live := workload("Job", "")
		toleration.Delivered(live, nil, always, nil)
		other := []toleration.Policy{policy("q", v1alpha1.Always, "b")}
		desired := workload("Job", "")
		Expect(toleration.Delivered(desired, live, other, nil).Skipped).To(ConsistOf("q"))
		Expect(desired).To(Equal(live))

		Expect(unstructured.SetNestedField(live.Object, true, "spec", "suspend")).To(Succeed())
		desired = workload("Job", "")
		Expect(toleration.Delivered(desired, live, other, nil).Applied).To(ConsistOf("q"))
		Expect(keys(desired)).To(ConsistOf("b"))
	})

	It("leaves a list that was written in the member, and says so", func() {
		desired := workload("Deployment", "")
		Expect(toleration.Delivered(desired, workload("Deployment", ", tolerations: [{key: theirs}]"), always, nil).Skipped).To(ConsistOf("p"))
		Expect(desired).To(Equal(workload("Deployment", "")))
	})

	It("settles at once under any policies, and leaves no trace when they go", func() {
		some := rapid.SliceOfNDistinct(rapid.SampledFrom([]string{"a", "b", "c", "d"}), 0, 4, rapid.ID)
		rapid.Check(GinkgoT(), func(t *rapid.T) {
			g := NewWithT(t)
			original := workload("Deployment", rapid.SampledFrom([]string{"", ", tolerations: [{key: a, operator: Exists, effect: NoSchedule}, {key: z}]"}).Draw(t, "own"))
			unmanaged := original.DeepCopy()
			var delivered *unstructured.Unstructured
			step := func(policies []toleration.Policy, taints []v1alpha1.SeenTaint) {
				desired := original.DeepCopy()
				toleration.Delivered(desired, delivered, policies, taints)
				toleration.Unmanaged(unmanaged, policies, taints)
				delivered = desired
				g.Expect(keys(unmanaged)).To(Equal(keys(delivered)))
			}
			for range rapid.IntRange(1, 5).Draw(t, "steps") {
				policies := []toleration.Policy{policy("p", v1alpha1.Always, some.Draw(t, "p")...), policy("q", v1alpha1.TaintPresent, some.Draw(t, "q")...)}
				taints := seen(some.Draw(t, "taints")...)
				step(policies, taints)
				first, second := delivered.DeepCopy(), unmanaged.DeepCopy()
				step(policies, taints)
				g.Expect([]any{delivered, unmanaged}).To(Equal([]any{first, second}))
			}
			step(nil, nil)
			g.Expect(delivered.Object["spec"]).To(Equal(original.Object["spec"]))
			g.Expect(unmanaged.Object["spec"]).To(Equal(original.Object["spec"]))
			g.Expect(unmanaged.GetAnnotations()).To(BeEmpty())
		})
	})
})

var _ = DescribeTable("Selecting", func(selector policyv1alpha1.ResourceSelector, selected int) {
	selector.APIVersion = "apps/v1"
	p := toleration.Policy{Spec: v1alpha1.TolerationSpec{ResourceSelectors: []policyv1alpha1.ResourceSelector{selector}}}
	ref := names.Ref{Group: "apps", Kind: "Deployment", Namespace: "kube-system", Name: "dns"}
	Expect(toleration.Selecting([]toleration.Policy{p}, ref, map[string]string{"tier": "addon"})).To(HaveLen(selected))
},
	Entry("any namespace", policyv1alpha1.ResourceSelector{Kind: "Deployment"}, 1),
	Entry("another kind", policyv1alpha1.ResourceSelector{Kind: "DaemonSet"}, 0),
	Entry("another namespace", policyv1alpha1.ResourceSelector{Kind: "Deployment", Namespace: "shop"}, 0),
	Entry("another name", policyv1alpha1.ResourceSelector{Kind: "Deployment", Name: "web"}, 0),
	Entry("its label", policyv1alpha1.ResourceSelector{Kind: "Deployment", LabelSelector: metav1.SetAsLabelSelector(map[string]string{"tier": "addon"})}, 1),
	Entry("another label", policyv1alpha1.ResourceSelector{Kind: "Deployment", LabelSelector: metav1.SetAsLabelSelector(map[string]string{"tier": "web"})}, 0),
)

var _ = Describe("Remember", func() {
	waiting := policy("p", v1alpha1.TaintPresent, "z")

	It("keeps a taint that a policy saw for good, even among too many others, and forgets the rest", func() {
		taints := toleration.Remember(seen("y", "z"), nil, []toleration.Policy{waiting}, epoch)
		Expect(taints).To(HaveLen(2))
		var flood []corev1.Taint
		for i := range 1000 {
			flood = append(flood, taint(fmt.Sprint("a", i)))
		}
		taints = toleration.Remember(taints, flood, []toleration.Policy{waiting}, epoch.Add(time.Hour))
		Expect(taints).To(And(HaveLen(256), Not(ContainElement(HaveField("Key", "y")))))
		Expect(toleration.Due(waiting, taints)).To(HaveLen(1))
	})

	It("does not count one that had gone before the policy was made", func() {
		Expect(toleration.Due(waiting, toleration.Remember(seen("z"), nil, nil, epoch.Add(-time.Minute)))).To(BeEmpty())
	})
})

var _ = Describe("A Pending Pod", func() {
	const controlPlane = "node-role.kubernetes.io/control-plane"
	node := func(pool string, keys ...string) *corev1.Node {
		n := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{"pool": pool}}}
		for _, key := range keys {
			n.Spec.Taints = append(n.Spec.Taints, taint(key))
		}
		return n
	}
	pod := &corev1.Pod{Spec: corev1.PodSpec{NodeSelector: map[string]string{"pool": "a"}, Tolerations: []corev1.Toleration{{Key: "mine", Operator: "Exists"}}}}

	DescribeTable("is blamed on a taint", func(want []corev1.Taint, nodes ...*corev1.Node) {
		Expect(toleration.Blocking(pod, nodes)).To(Equal(want))
	},
		Entry("not when a Node would take it", nil, node("a", "x"), node("a", "mine")),
		Entry("not when no Node is of its pool", nil, node("b", "x")),
		Entry("of the nearest Node that it may use", []corev1.Taint{taint("y")}, node("b"), node("a", "w", "x"), node("a", "mine", "y")),
		Entry("of a live Node before a dead one", []corev1.Taint{taint("w"), taint("x")}, node("a", corev1.TaintNodeUnreachable), node("a", "w", "x")),
	)

	It("gets the policy that would mend it, unless none would", func() {
		web := workload("Deployment", ", tolerations: [{key: old, operator: Exists}]")
		web.SetNamespace("shop")
		web.SetName("web")
		Expect(toleration.Advice(web, []corev1.Taint{taint("old")})).To(HaveSuffix("delete them"))
		Expect(toleration.Advice(workload("Job", ""), []corev1.Taint{taint("gpu")})).To(ContainSubstring("must be created again"))
		Expect(toleration.Advice(web, []corev1.Taint{taint(controlPlane), taint("gpu")})).To(HaveSuffix(
			`{resourceSelectors: [{apiVersion: apps/v1, kind: Deployment, namespace: "shop", name: "web"}], wellKnown: [ControlPlane], tolerations: [{key: gpu, operator: Exists, effect: NoSchedule}], when: TaintPresent}`))
		Expect(toleration.Advice(web, []corev1.Taint{taint(corev1.TaintNodeOutOfService)})).To(ContainSubstring("no toleration would help"))
	})
})
