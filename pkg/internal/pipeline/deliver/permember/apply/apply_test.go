package apply_test

import (
	"encoding/json"
	"fmt"
	"strings"

	workv1alpha1 "github.com/karmada-io/api/work/v1alpha1"
	workv1alpha2 "github.com/karmada-io/api/work/v1alpha2"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/test/harness"
)

var _ = Describe("Applying a Work", func() {
	BeforeEach(start)

	It("delivers text that YAML would fold or refuse as it is", func(ctx SpecContext) {
		const text = "a \u2028 b \u2029 c \u0085 d \u007f \u009f \ufeff \uffff é 🙂 <&>"
		quoted, err := json.Marshal(text)
		Expect(err).NotTo(HaveOccurred())
		makeWork(ctx, "text", manifest("ConfigMap", ns, "text", fmt.Sprintf(`,"data":{"key":%s}`, quoted)))
		awaitValue(ctx, "text", text)
	})

	It("delivers and reports each manifest, whatever happens to the others", func(ctx SpecContext) {
		own := ns + "-own"
		space, first, second := manifest("Namespace", "", own, ""), manifest("ConfigMap", own, "first", ""), configMap("second", "v")
		work := makeWork(ctx, "many", first, space, second)
		awaitApplied(ctx, work)
		reports := func(names ...string) {
			GinkgoHelper()
			var want []OmegaMatcher
			for i, name := range names {
				want = append(want, And(HaveField("Identifier.Ordinal", i), HaveField("Identifier.Name", name), HaveField("Health", workv1alpha1.ResourceHealthy)))
			}
			harness.Await(ctx, env.Hub, work.Namespace, work.Name, func(g Gomega, w *Work) { g.Expect(w.Status.ManifestStatuses).To(HaveExactElements(want)) })
		}
		reports("first", own, "second")

		By("refusing a second Work for one of its objects")
		rival := makeWork(ctx, "rival", second)
		awaitNotApplied(ctx, rival, "AppliedFailed", "the Work many delivers it too")
		withdraw(ctx, rival)
		harness.AwaitGone[Work](ctx, env.Hub, rival.Namespace, rival.Name)
		kept := harness.Get[corev1.ConfigMap](ctx, Default, member, ns, "second")

		By("adding bad manifests before a good one")
		third := configMap("third", "v")
		rewrite(ctx, work, first, space, second, manifest("ConfigMap", ns, "typo", `,"date":{}`), manifest("Nonesuch", ns, "x", ""),
			manifest("ConfigMap", "", "lost", ""), `{"kind":"ConfigMap"}`, third, third)
		awaitNotApplied(ctx, work, "AppliedFailed", "date", "Nonesuch is not served", "needs metadata.namespace", "manifest 6: it needs apiVersion", "has it twice")
		awaitValue(ctx, "third", "v")

		By("keeping an object whose manifest gets a typo, and one to which an operator has copied our labels and annotations")
		child := harness.NewConfigMap(ns, "child", "theirs")
		child.Labels, child.Annotations = kept.Labels, kept.Annotations
		member.Make(ctx, child)
		rewrite(ctx, work, first, space, manifest("ConfigMop", ns, "second", ""), third)
		awaitNotApplied(ctx, work, "AppliedFailed", "ConfigMop is not served")
		Expect(harness.Get[corev1.ConfigMap](ctx, Default, member, ns, "second").UID).To(Equal(kept.UID))

		By("dropping manifests, among them a Namespace and its content")
		rewrite(ctx, work, third)
		awaitApplied(ctx, work)
		harness.AwaitGone[corev1.ConfigMap](ctx, member, ns, "second")
		Expect(harness.Get[corev1.Namespace](ctx, Default, member, "", own).DeletionTimestamp).NotTo(BeNil())

		withdraw(ctx, work)
		harness.AwaitGone[Work](ctx, env.Hub, work.Namespace, work.Name)
		Expect(harness.Exists[corev1.ConfigMap](ctx, member, ns, "third")).To(BeFalse())
		Expect(valueOf(ctx, Default, "child")).To(Equal("theirs"))
	})

	It("repairs and removes the keys of a Secret's stringData", func(ctx SpecContext) {
		work := makeWork(ctx, "login", manifest("Secret", ns, "login", `,"stringData":{"user":"ann","old":"x"}`))
		awaitApplied(ctx, work)
		rewrite(ctx, work, manifest("Secret", ns, "login", `,"stringData":{"user":"ann"}`))
		onlyAnn := func(g Gomega, s *corev1.Secret) { g.Expect(s.Data).To(Equal(map[string][]byte{"user": []byte("ann")})) }
		member.Merge(ctx, harness.Await(ctx, member, ns, "login", onlyAnn), `{"stringData":{"user":"bob"}}`)
		harness.Await(ctx, member, ns, "login", onlyAnn)
	})

	It("leaves an object that it does not manage alone, until the manifest asks to overwrite it", func(ctx SpecContext) {
		local := harness.NewConfigMap(ns, "taken", "local")
		member.Make(ctx, local)
		work := makeWork(ctx, "taken", configMap("taken", "hub"))
		awaitNotApplied(ctx, work, "AppliedFailed", "conflictResolution: Overwrite")
		Expect(valueOf(ctx, Default, "taken")).To(Equal("local"))

		rewrite(ctx, work, annotated(configMap("taken", "hub"), workv1alpha2.ResourceConflictResolutionAnnotation, workv1alpha2.ResourceConflictResolutionOverwrite))
		awaitValue(ctx, "taken", "hub")
		Expect(harness.Get[corev1.ConfigMap](ctx, Default, member, ns, "taken").UID).To(Equal(local.UID))
	})

	It("neither updates nor drops anything while dispatching is suspended", func(ctx SpecContext) {
		work := makeWork(ctx, "both", configMap("changed", "1"), configMap("dropped", "1"))
		awaitApplied(ctx, work)
		env.Hub.Merge(ctx, work, `{"spec":{"suspendDispatching":true}}`)
		rewrite(ctx, work, configMap("changed", "2"))
		awaitNotApplied(ctx, work, "SuspendDispatching", "dispatching is suspended")
		Expect([]string{valueOf(ctx, Default, "changed"), valueOf(ctx, Default, "dropped")}).To(HaveEach("1"))

		env.Hub.Merge(ctx, work, `{"spec":{"suspendDispatching":null}}`)
		awaitValue(ctx, "changed", "2")
		harness.AwaitGone[corev1.ConfigMap](ctx, member, ns, "dropped")
	})

	It("says what a pause holds back, and catches up when the member is resumed", func(ctx SpecContext) {
		work, deleted := makeWork(ctx, "both", configMap("changed", "1"), configMap("dropped", "1")), makeWork(ctx, "deleted", configMap("deleted", "1"))
		awaitApplied(ctx, work)
		awaitApplied(ctx, deleted)
		cluster := harness.NewCluster(member.Name)
		env.Hub.Merge(ctx, cluster, `{"metadata":{"annotations":{%q:"maintenance"}}}`, v1alpha1.PausedAnnotation)
		harness.Await(ctx, env.Hub, work.Namespace, member.Name, func(g Gomega, m *v1alpha1.Member) { g.Expect(m.Spec.Pause).NotTo(BeNil()) })

		rewrite(ctx, work, configMap("changed", "2"), configMap("new", "2"))
		withdraw(ctx, deleted)
		awaitNotApplied(ctx, work, "Paused", "will update ConfigMap "+ns+"/changed, and change 2 more")
		awaitNotApplied(ctx, deleted, "Paused", "will delete ConfigMap "+ns+"/deleted")
		Expect([]string{valueOf(ctx, Default, "changed"), valueOf(ctx, Default, "dropped"), valueOf(ctx, Default, "deleted")}).To(HaveEach("1"))

		env.Hub.Merge(ctx, cluster, `{"metadata":{"annotations":{%q:null}}}`, v1alpha1.PausedAnnotation)
		awaitValue(ctx, "changed", "2")
		harness.AwaitGone[corev1.ConfigMap](ctx, member, ns, "deleted")
	})

	It("removes a key from a copy that was restored from a dump without its managedFields", func(ctx SpecContext) {
		work := makeWork(ctx, "restored", manifest("ConfigMap", ns, "restored", `,"data":{"key":"1","old":"1"}`))
		awaitApplied(ctx, work)
		restart(ctx, func() {
			dump := harness.Get[corev1.ConfigMap](ctx, Default, member, ns, "restored")
			Expect(member.Delete(ctx, dump)).To(Succeed())
			dump.UID, dump.ResourceVersion, dump.ManagedFields = "", "", nil
			Expect(member.Create(ctx, dump, client.FieldOwner("restore"))).To(Succeed())
		})

		rewrite(ctx, work, configMap("restored", "2"))
		awaitValue(ctx, "restored", "2")
		Expect(harness.Get[corev1.ConfigMap](ctx, Default, member, ns, "restored").Data).NotTo(HaveKey("old"))
	})

	It("adopts a Job whose creator owns the selector that the server generated", func(ctx SpecContext) {
		job := func(selector string) string {
			return fmt.Sprintf(`{"apiVersion":"batch/v1","kind":"Job","metadata":{"namespace":%q,"name":"once"},
				"spec":{%s"template":{"spec":{"restartPolicy":"Never","containers":[{"name":"main","image":"busybox"}]}}}}`, ns, selector)
		}
		var created unstructured.Unstructured
		Expect(created.UnmarshalJSON([]byte(job(`"selector":{"matchLabels":{}},`)))).To(Succeed())
		Expect(member.Create(ctx, &created, client.FieldOwner("creator"))).To(Succeed())

		awaitApplied(ctx, makeWork(ctx, "once", annotated(job(""), workv1alpha2.ResourceConflictResolutionAnnotation, "overwrite")))
		Expect(harness.Get[batchv1.Job](ctx, Default, member, ns, "once").UID).To(Equal(created.GetUID()))
	})

	It("writes nothing after a restart", func(ctx SpecContext) {
		awaitApplied(ctx, makeWork(ctx, "settled", configMap("settled", "v")))
		before := harness.Applies(ctx, member.Config)["configmaps"]
		restart(ctx, func() {})
		awaitApplied(ctx, makeWork(ctx, "later", manifest("Secret", ns, "later", "")))
		Consistently(ctx, func() int { return harness.Applies(ctx, member.Config)["configmaps"] }).Should(Equal(before))
	})

	It("repairs a field that was edited and put back while nobody looked", func(ctx SpecContext) {
		awaitApplied(ctx, makeWork(ctx, "settings", configMap("settings", "hub")))
		// Such a pair of edits leaves the hub's value in a field that Navarch no longer owns.
		got := harness.Get[corev1.ConfigMap](ctx, Default, member, ns, "settings")
		owned := string(got.ManagedFields[0].FieldsV1.GetRawBytes())
		Expect(owned).To(ContainSubstring(`"f:data":{"f:key":{}},`))
		got.ManagedFields[0].FieldsV1 = metav1.NewFieldsV1(strings.Replace(owned, `"f:data":{"f:key":{}},`, "", 1))
		Expect(member.Update(ctx, got)).To(Succeed())
		editAs(ctx, "someone", "settings", "local")
		awaitValue(ctx, "settings", "hub")
	})
})
