//go:build browser

package ui

import (
	"context"
	"fmt"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	clusterv1alpha1 "github.com/karmada-io/api/cluster/v1alpha1"
	workv1alpha2 "github.com/karmada-io/api/work/v1alpha2"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/sandbox"
	"github.com/navarch-io/navarch/test/harness/testfleet"
)

const members, objects, namespaces = 100, 5000, 10

// The hub is real. What a manager would write to it is made up, as a hundred members do not fit on one machine.
var _ = Describe("A large fleet", Ordered, ContinueOnFailure, func() {
	var f *testfleet.Fleet
	var b *browser
	var hub client.Client
	var address string
	timed := func(what string, step func()) {
		start := time.Now()
		step()
		AddReportEntry(what, time.Since(start).Round(10*time.Millisecond))
	}

	BeforeAll(func(ctx SpecContext) {
		f = startFleet(ctx, sandbox.Options{Members: 1, Bare: true, Empty: true})
		Expect(f.Stop(ctx, "member1")).To(Succeed())
		f.Navarch(ctx, "init").OK()
		hub = f.Hub
		for i := range namespaces {
			Expect(hub.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("team", i)}})).To(Succeed())
		}
		var group errgroup.Group
		group.SetLimit(4)
		for i := range members {
			group.Go(func() error { return addMember(ctx, hub, i) })
		}
		for i := range objects {
			group.Go(func() error { return store(ctx, hub, madeUpBinding(i)) })
		}
		Expect(group.Wait()).To(Succeed())
		b = startBrowser()
		timed("Start", func() { address, _ = serve(ctx, f) })
	})
	AfterEach(func() { b.check() })

	It("has the member that is down first, and finds one by its name", func() {
		timed("First page", func() {
			b.open(address)
			b.sees(".tiles", "Members ready 99/100", "Objects 5,000", "Unhealthy Nodes 10")
		})
		Expect(b.count(".card")).To(Equal(members))
		b.sees(".card:first-child", "edge-007 Not ready")
		b.sees("#problems", markup, "Cluster edge-007", "Affects", "objects in")
		b.shoot("large-fleet")
		b.press("/", "edge-042")
		Eventually(b.count).WithArguments(".card").Should(Equal(1))
		b.do(chromedp.Click(chromedp.CSS(".card a")))
		b.sees("#grid thead th:nth-child(2)", "edge-042")
	})

	It("pages through the grid, reaches its far corner by keyboard, and follows a change", func(ctx SpecContext) {
		timed("Grid", func() {
			b.open(address + "#workloads")
			b.sees("#range", "1–50 of 5,000")
		})
		Expect(b.count("#grid td")).To(Equal(50 * members))
		b.sees("#grid tbody tr:first-child th", "team0/app-0000 Deployment 97/100")
		b.shoot("large-grid")
		timed("Next page", func() {
			b.press("]")
			b.sees("#range", "51–100 of 5,000")
		})
		b.press("/", kb.Enter, kb.End, kb.PageDown, kb.PageDown, kb.PageDown, kb.PageDown, kb.PageDown)
		b.sees("#detail", "team0/app-0990", "edge-099")
		const visible = `(({ x, y }) => document.elementFromPoint(x + 8, y + 8) === document.activeElement)(document.activeElement.getBoundingClientRect())`
		Expect(b.eval(visible)).To(Equal("true"))
		b.prefer("dark")
		b.shoot("large-grid-dark")
		b.prefer("light")

		b.press("]")
		b.sees("#detail", "team0/app-1000", "edge-099")
		Expect(b.eval(visible)).To(Equal("true"))

		timed("Search", func() {
			b.press("/", "app-4999")
			b.sees("#range", "1–1 of 1")
		})
		Expect(hub.Delete(ctx, madeUpBinding(4999))).To(Succeed())
		timed("A change", func() { b.sees(".matrix", "No object matches") })
	})

	It("shows an object that is in every member, with what is wrong first", func(ctx SpecContext) {
		f.Hub.Kubectl(ctx, "create", "-n", "team0", "deployment", "app-0000", "--image=app:1").OK()
		timed("An object, with its reasons", func() {
			b.open(address + "#object?group=apps&kind=Deployment&namespace=team0&name=app-0000")
			b.sees("#reasons", "edge-099")
		})
		Expect(b.count("#tree .member")).To(Equal(members))
		b.sees("#tree li li:first-child", "edge-000 ! Unhealthy")
		b.shoot("large-object")
	})

	It("lists unhealthy Nodes, with markup as text", func() {
		b.open(address + "#nodes")
		b.sees("#nodes-list", "edge-010 node-10 1 hour Gone delete it, in ", markup)
		b.sees("#notes", "edge-007")
		b.shoot("nodes")
	})
})

// store creates an object with its status.
func store(ctx context.Context, hub client.Client, object client.Object) error {
	created := object.DeepCopyObject().(client.Object)
	if err := hub.Create(ctx, created); err != nil {
		return err
	}
	object.SetResourceVersion(created.GetResourceVersion())
	return hub.Status().Update(ctx, object)
}

func memberName(i int) string { return fmt.Sprintf("edge-%03d", i%members) }

func addMember(ctx context.Context, hub client.Client, i int) error {
	name := memberName(i)
	amounts := func(percent int) corev1.ResourceList {
		return corev1.ResourceList{
			"cpu": *resource.NewQuantity(int64(percent*2), resource.DecimalSI), "memory": *resource.NewQuantity(int64(percent)<<33, resource.BinarySI),
			"pods": *resource.NewQuantity(int64(percent*11), resource.DecimalSI),
		}
	}
	ready := metav1.Condition{Type: "Ready", Status: metav1.ConditionTrue, Reason: "ClusterReady", LastTransitionTime: metav1.Now()}
	if i == 7 {
		ready.Status, ready.Reason, ready.Message = metav1.ConditionFalse, "ClusterNotReachable", markup
	}
	report := &v1alpha1.NodeLifecycleReport{}
	if i%10 == 0 {
		report.Unhealthy = []v1alpha1.UnhealthyNode{{
			Name: fmt.Sprint("node-", i), UID: "1", NotReadySince: metav1.NewTime(time.Now().Add(-time.Hour)),
			Verdict: "Gone", Cause: markup, Next: "delete it", At: new(metav1.NewTime(time.Now().Add(time.Hour))),
		}}
	}
	if err := hub.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "karmada-es-" + name}}); err != nil {
		return err
	}
	if err := store(ctx, hub, &v1alpha1.Member{
		ObjectMeta: metav1.ObjectMeta{Namespace: "karmada-es-" + name, Name: name}, Status: v1alpha1.MemberStatus{NodeLifecycle: report},
	}); err != nil {
		return err
	}
	return store(ctx, hub, &clusterv1alpha1.Cluster{
		ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: clusterv1alpha1.ClusterSpec{SyncMode: clusterv1alpha1.Push},
		Status: clusterv1alpha1.ClusterStatus{
			KubernetesVersion: "v1.34.3", Conditions: []metav1.Condition{ready}, NodeSummary: &clusterv1alpha1.NodeSummary{TotalNum: 10, ReadyNum: 10},
			ResourceSummary: &clusterv1alpha1.ResourceSummary{Allocatable: amounts(100), Allocated: amounts(i * 37 % 100)},
		},
	})
}

// madeUpBinding is in three members, or for one in 250 in all. One copy in 97 is unhealthy.
func madeUpBinding(i int) *workv1alpha2.ResourceBinding {
	namespace, name := fmt.Sprint("team", i%namespaces), fmt.Sprintf("app-%04d", i)
	binding := &workv1alpha2.ResourceBinding{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name + "-deployment"}}
	binding.Spec.Resource = workv1alpha2.ObjectReference{APIVersion: "apps/v1", Kind: "Deployment", Namespace: namespace, Name: name}
	binding.Status.Conditions = []metav1.Condition{{Type: workv1alpha2.Scheduled, Status: metav1.ConditionTrue, Reason: "Success", LastTransitionTime: metav1.Now()}}
	copies := 3
	if i%250 == 0 {
		copies = members
	}
	for n := range copies {
		item := workv1alpha2.AggregatedStatusItem{
			ClusterName: memberName(i/10 + n*7), Applied: true, Health: workv1alpha2.ResourceHealthy, Status: &runtime.RawExtension{Raw: []byte(`{"readyReplicas":2}`)},
		}
		if item.ClusterName == memberName(7) {
			item = workv1alpha2.AggregatedStatusItem{ClusterName: item.ClusterName, Health: workv1alpha2.ResourceUnknown, AppliedMessage: "the member is not ready"}
		} else if (i+n)%97 == 0 {
			item.Health, item.Status.Raw = workv1alpha2.ResourceUnhealthy, []byte(`{"readyReplicas":1}`)
		}
		binding.Spec.Clusters = append(binding.Spec.Clusters, workv1alpha2.TargetCluster{Name: item.ClusterName, Replicas: 2})
		binding.Status.AggregatedStatus = append(binding.Status.AggregatedStatus, item)
	}
	return binding
}
