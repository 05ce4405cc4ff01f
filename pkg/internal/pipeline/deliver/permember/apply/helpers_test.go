package apply_test

import (
	"context"
	"fmt"
	"strings"

	workv1alpha1 "github.com/karmada-io/api/work/v1alpha1"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/controllertest"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/deliver/permember/apply"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/report/permember/workstatus"
	"github.com/navarch-io/navarch/test/harness"
)

type Work = workv1alpha1.Work

var (
	env    *controllertest.Env
	member *harness.Cluster
	ns     string
)

// start also runs the controller that writes the status of Works, because that is where delivery's outcomes become visible.
func start(ctx SpecContext) {
	env = controllertest.New(ctx)
	member, ns = env.Member(ctx), env.Namespace
	env.RunMember(ctx, apply.Run, workstatus.Run)
}

func restart(ctx context.Context, meanwhile func()) {
	env.Restart(ctx)
	meanwhile()
	env.RunMember(ctx, apply.Run, workstatus.Run)
}

func manifest(kind, namespace, name, rest string) string {
	return fmt.Sprintf(`{"apiVersion":"v1","kind":%q,"metadata":{"namespace":%q,"name":%q}%s}`, kind, namespace, name, rest)
}

func configMap(name, value string) string {
	return manifest("ConfigMap", ns, name, fmt.Sprintf(`,"data":{"key":%q}`, value))
}

func annotated(manifest, key, value string) string {
	return strings.Replace(manifest, `"metadata":{`, fmt.Sprintf(`"metadata":{"annotations":{%q:%q},`, key, value), 1)
}

// dependingOn makes a manifest depend on a ConfigMap.
func dependingOn(manifest, name string) string {
	return annotated(manifest, v1alpha1.DependsOnAnnotation, "/namespaces/"+ns+"/ConfigMap/"+name)
}

func makeWork(ctx context.Context, name string, manifests ...string) *Work {
	GinkgoHelper()
	work := harness.NewWork(member.Name, name)
	for _, manifest := range manifests {
		work.Spec.Workload.Manifests = append(work.Spec.Workload.Manifests, workv1alpha1.Manifest{RawExtension: runtime.RawExtension{Raw: []byte(manifest)}})
	}
	env.Hub.Make(ctx, work)
	return work
}

func rewrite(ctx context.Context, work *Work, manifests ...string) {
	GinkgoHelper()
	env.Hub.Merge(ctx, work, `{"spec":{"workload":{"manifests":[%s]}}}`, strings.Join(manifests, ","))
}

// withdraw deletes a Work as the hub's controllers do, with the reason that lets its objects be deleted too.
func withdraw(ctx context.Context, work *Work) {
	GinkgoHelper()
	env.Hub.Merge(ctx, work, `{"metadata":{"annotations":{%q:%q}}}`, v1alpha1.WithdrawAnnotation, v1alpha1.WithdrawDeleted)
	Expect(env.Hub.Delete(ctx, work)).To(Succeed())
}

func conditionsOf(ctx context.Context, g Gomega, work *Work) []metav1.Condition {
	return harness.Get[Work](ctx, g, env.Hub, work.Namespace, work.Name).Status.Conditions
}

func awaitCondition(ctx context.Context, work *Work, kind string, status metav1.ConditionStatus, more ...OmegaMatcher) {
	GinkgoHelper()
	harness.Await(ctx, env.Hub, work.Namespace, work.Name, func(g Gomega, w *Work) {
		g.Expect(w.Status.Conditions).To(harness.HaveCondition(kind, status, append(more, HaveField("ObservedGeneration", w.Generation))...))
	})
}

func awaitApplied(ctx context.Context, work *Work) {
	GinkgoHelper()
	awaitCondition(ctx, work, workv1alpha1.WorkApplied, metav1.ConditionTrue)
}

func awaitNotApplied(ctx context.Context, work *Work, reason string, messages ...string) {
	GinkgoHelper()
	want := []OmegaMatcher{HaveField("Reason", reason)}
	for _, message := range messages {
		want = append(want, HaveField("Message", ContainSubstring(message)))
	}
	awaitCondition(ctx, work, workv1alpha1.WorkApplied, metav1.ConditionFalse, want...)
}

func valueOf(ctx context.Context, g Gomega, name string) string {
	return harness.Get[corev1.ConfigMap](ctx, g, member, ns, name).Data["key"]
}

func awaitValue(ctx context.Context, name, value string) {
	GinkgoHelper()
	Eventually(ctx, func(g Gomega) string { return valueOf(ctx, g, name) }).Should(Equal(value))
}

// editAs changes a ConfigMap in the member, under the name of a field manager.
func editAs(ctx context.Context, manager, name, value string) {
	GinkgoHelper()
	patch := client.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{"data":{"key":%q}}`, value))
	Expect(member.Patch(ctx, harness.NewConfigMap(ns, name, ""), patch, client.FieldOwner(manager))).To(Succeed())
}
