package capacity_test

import (
	"time"

	workv1alpha2 "github.com/karmada-io/api/work/v1alpha2"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/cluster/permember/capacity"
	"github.com/navarch-io/navarch/pkg/internal/controllertest"
	"github.com/navarch-io/navarch/test/harness"
)

var _ = It("A replica is reported as stuck once it has been unschedulable for five minutes", func(ctx SpecContext) {
	env := controllertest.New(ctx)
	member := env.Member(ctx)
	pod := &corev1.Pod{ObjectMeta: harness.Named(env.Namespace, "web"), Spec: harness.PodTemplate("web").Spec}
	work := harness.NewWork(member.Name, "web", pod)
	work.Annotations = map[string]string{
		v1alpha1.ReplicasAnnotation: "1", workv1alpha2.ResourceBindingNamespaceAnnotationKey: env.Namespace, workv1alpha2.ResourceBindingNameAnnotationKey: "web-pod",
	}
	env.Hub.Make(ctx, work)
	member.Make(ctx, pod)
	member.MergeStatus(ctx, pod, `{"status":{"conditions":[{"type":"PodScheduled","status":"False","reason":"Unschedulable","message":"no room","lastTransitionTime":%q}]}}`,
		env.Clock.Now().UTC().Format(time.RFC3339))
	summary := func(g Gomega) *v1alpha1.Capacity {
		summary := harness.Get[v1alpha1.Member](ctx, g, env.Hub, work.Namespace, member.Name).Status.Capacity
		g.Expect(summary).NotTo(BeNil())
		return summary
	}

	env.Clock.Step(3 * time.Minute)
	env.RunMember(ctx, capacity.Options{Period: 10 * time.Second}.Run)
	Eventually(ctx, summary).Should(HaveField("Stuck", BeEmpty()))

	env.Clock.Step(2 * time.Minute)
	Eventually(ctx, summary).Should(HaveField("Stuck", ConsistOf(And(HaveField("Name", "web-pod"), HaveField("Cause", "no room")))))
})
