//go:build browser

package ui

import (
	"fmt"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	workv1alpha2 "github.com/karmada-io/api/work/v1alpha2"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gexec"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/navarch-io/navarch/pkg/sandbox"
	"github.com/navarch-io/navarch/test/harness"
	"github.com/navarch-io/navarch/test/harness/testfleet"
)

var _ = Describe("A small fleet", Ordered, ContinueOnFailure, func() {
	var f *testfleet.Fleet
	var b *browser
	var address string
	var session *gexec.Session
	const web = "#object?group=apps&kind=Deployment&namespace=shop&name=web"
	const checkout = "#object?group=apps&kind=Deployment&namespace=shop&name=checkout"

	BeforeAll(func(ctx SpecContext) {
		f = startFleet(ctx, sandbox.Options{Members: 3, Pull: []string{"member2"}})
		f.Members[1].Kubectl(ctx, "apply", "-f", "testdata/refusal.yaml").OK()
		f.Hub.Kubectl(ctx, "apply", "-f", "../../examples/web.yaml", "-f", "testdata/rollout.yaml", "-f", "testdata/shop.yaml").OK()
		address, session = serve(ctx, f)
		b = startBrowser()
	})
	AfterEach(func() {
		if CurrentSpecReport().Failed() {
			b.shoot("failure")
		}
		b.check()
	})

	It("shows members with their capacity, and what is unhealthy", func() {
		b.open(address)
		b.sees(".tiles", "Members ready 3/3", "Objects 7", "Need attention 1", "Unhealthy Nodes 0")
		b.sees(".card:first-child", "member1 Ready", "3/3 Nodes", "CPU 15.3 / 24", "Pods 11 / 330")
		Expect(b.eval(`document.querySelector("progress").position`)).To(MatchRegexp(`^0\.\d+$`))
		b.sees("#problems", "Deployment payments/fraud in member1, member2 Unhealthy, 0/1 ready")
		b.shoot("fleet")
		b.do(chromedp.Click(chromedp.CSS("#problems a")))
		b.sees("h1", "payments/fraud")
	})

	It("shows an object's tree and the scheduler's reasons, and follows a change", func(ctx SpecContext) {
		b.open(address + web)
		b.sees("#tree", "PropagationPolicy shop/web", "ResourceBinding shop/web-deployment", "member1 ✓ Healthy 3/3 ready Work karmada-es-member1/")
		b.sees("#reasons", "Won PropagationPolicy shop/web", "Lost ClusterPropagationPolicy everywhere", "Weight Share", "member1 placed 3 3")
		b.shoot("object")
		Expect(f.Navarch(ctx, "explain", "deployment/web", "-n", "shop").OK()).To(MatchRegexp(`VERDICT +WEIGHT +SHARE.*\nmember1 +placed +3 +3 `))
		f.Hub.Kubectl(ctx, "scale", "-n", "shop", "deployment/web", "--replicas=12").OK()
		b.sees("#tree", "member1 ✓ Healthy 6/6 ready")
		b.sees("#reasons", "member1 placed 3 6")
	})

	It("shows drift", func(ctx SpecContext) {
		f.Members[2].Kubectl(ctx, "patch", "-n", "shop", "configmap/settings", "-p", `{"data":{"currency":"USD"}}`).OK()
		b.open(address + "#workloads?show=drifted")
		b.sees("#grid tbody", "shop/settings Drifted ConfigMap ✓ ✓ ≠")
		b.do(chromedp.Click(chromedp.CSS("#grid td.drift")))
		b.sees("#drift", "member3 Reported", "kubectl-patch", ".data.currency")
		b.shoot("drift")
	})

	It("shows a rollout's progress", func(ctx SpecContext) {
		b.open(address + checkout)
		b.sees("#rollout h2", "Complete")
		f.Hub.Kubectl(ctx, "set", "image", "-n", "shop", "deployment/checkout", "main=checkout:2").OK()
		b.sees("#rollout", "canary Passed", "member1 revision 2", "rest Awaiting approval", "member2 revision 1")
		b.shoot("rollout")
		b.press("1")
		b.sees(".tiles", "Rollouts 1", "Need attention 3")
		b.sees("#problems", "Next: an approver runs navarch rollout approve deployment/checkout -n shop")
		b.press("2")
		b.sees("#grid", "shop/checkout Awaiting approval")
		b.press("/", kb.ArrowDown, kb.ArrowRight)
		// This one is docs/how-to/dashboard.png.
		b.do(chromedp.EmulateViewport(1280, 510))
		b.shoot("workloads")
		b.do(chromedp.EmulateViewport(1280, 760))
	})

	It("is worked by keyboard, and keeps the focus on its object while rows move", func(ctx SpecContext) {
		b.open(address)
		b.sees("#members", "member1")
		b.press(kb.Tab)
		b.sees(":focus", "Skip to the content")
		b.press("?")
		b.sees("dialog[open]", "Move in the grid")
		b.press(kb.Escape, "2")
		b.sees("#range", "of 7")
		b.press("/", "shop deployment")
		b.sees("#range", "1–3 of 3")
		b.press(kb.Enter, kb.ArrowDown, kb.ArrowDown, kb.End, kb.ArrowLeft)
		b.sees("#detail", "Deployment shop/web in member2")

		f.Hub.Kubectl(ctx, "create", "-n", "shop", "deployment", "api", "--image=api:1").OK()
		b.sees("#range", "1–4 of 4")
		Expect(b.eval(`document.activeElement.dataset.key`)).To(HaveSuffix("name=web 2"))
		Expect(b.count("#grid [tabindex='0']")).To(Equal(1))
		b.press(kb.Enter)
		b.sees("h1", "shop/web")
		b.press(kb.Escape)
		b.sees("#range", "1–4 of 4")
		Expect(b.eval(`document.querySelector("input").value`)).To(Equal("shop deployment"))
	})

	It("follows the system's light or dark, unless told otherwise", func() {
		const background = `getComputedStyle(document.body).backgroundColor`
		b.open(address + "#workloads")
		b.sees("#grid", "shop/web")
		light, err := b.eval(background)
		Expect(err).NotTo(HaveOccurred())
		b.prefer("dark")
		DeferCleanup(b.prefer, "light")
		Expect(b.eval(background)).NotTo(Equal(light))
		b.shoot("workloads-dark")
		b.press("t")
		b.open(address)
		Expect(b.eval(background)).To(Equal(light))
		Expect(b.eval(`localStorage.clear()`)).Error().NotTo(HaveOccurred())
	})

	It("gives Prometheus something for the dashboard's queries", func(ctx SpecContext) { queryPrometheus(ctx, f) })

	It("shows markup in names, messages and the address as text", func(ctx SpecContext) {
		const script = "</p><script id=injected>alert(2)</script>"
		f.Hub.Kubectl(ctx, "apply", "-f", "testdata/markup.yaml").OK()
		b.open(address)
		b.sees("#problems", "ClusterRole "+markup+" in member2", script)
		b.check()
		b.press("2")
		b.sees("#grid", markup)
		b.press("/", markup)
		b.sees("#range", "1–1 of 1")
		b.press(kb.Enter, kb.ArrowRight, kb.ArrowRight)
		b.sees("#detail", markup, "Failed", script)
		b.check()
		b.press(kb.Enter)
		b.sees("#tree", markup, script)
		b.sees("#reasons", "Won ClusterPropagationPolicy markup")
		b.shoot("markup")
		b.check()
		b.open(address + "#object?kind=%3Cb%20id=injected%3E&name=%3Cb%20id=injected%3E")
		b.sees("main", "no matches for kind", "<b id=injected>")
	})

	It("shows a tenant their namespace", func(ctx SpecContext) {
		theirs, _ := serve(ctx, f, "--as", "alice", "--as-group", "navarch:tenants", "-n", "payments")
		b.open(theirs + "#workloads")
		b.sees("#scope", "hub · namespace payments")
		b.sees("#range", "1–2 of 2")
		b.press("/", kb.Enter, kb.Enter)
		b.sees("#reasons", "member1 placed 1", "You may not read")
		b.press("3")
		b.sees("main", "your credentials may not read")
	})

	It("shows drift in one namespace too, and advises diff only to those who may run it", func(ctx SpecContext) {
		for _, flags := range [][]string{{"-n", "shop"}, {"--as", "victor", "--as-group", "navarch:viewers"}} {
			theirs, _ := serve(ctx, f, flags...)
			b.open(theirs + "#workloads?show=drifted")
			b.sees("#grid tbody", "shop/settings Drifted ConfigMap ✓ ✓ ≠")
			b.do(chromedp.Click(chromedp.CSS("#grid td.drift")))
			b.sees("#drift", ".data.currency")
			Expect(b.count("#drift code")).To(Equal(map[string]int{"-n": 1}[flags[0]]))
		}
	})

	It("finds an object by kubectl's name for it, and one that no policy selects", func(ctx SpecContext) {
		f.Hub.Kubectl(ctx, "create", "-n", "payments", "configmap", "notes").OK()
		b.open(address + "#workloads?q=deployment/api")
		b.sees("#grid tbody", "shop/api")
		b.open(address + "#workloads?q=notes")
		b.sees("#grid tbody", "payments/notes No policy")
		b.do(chromedp.Click(chromedp.CSS("#grid tbody a")))
		b.sees("#tree", "no policy claims it")
	})

	It("shows a Namespace that has arrived as healthy", func() {
		b.open(address + "#object?kind=Namespace&name=shop")
		b.sees("#tree", "member1 ✓ Healthy")
	})

	It("says which revision has failed after a rollback, and what to do next", func(ctx SpecContext) {
		f.Hub.Kubectl(ctx, "patch", "-n", "shop", "rolloutpolicy/careful", "--type=merge", "-p", `{"spec":{"progressDeadline":"3s"}}`).OK()
		f.Hub.Kubectl(ctx, "patch", "-n", "shop", "deployment/checkout", "-p", `{"spec":{"template":{"metadata":{"annotations":{"sandbox.navarch.io/outcome":"unready"}}}}}`).OK()
		b.open(address + checkout)
		b.sees("#rollout", "member1 revision 3 Failed back at revision 1", "navarch rollout resume deployment/checkout -n shop")
		b.shoot("rollback")
		Expect(string(f.Navarch(ctx, "rollout", "status", "deployment/checkout", "-n", "shop").Finish().Out.Contents())).To(MatchRegexp(`member1 +3 +Failed +back at revision 1`))
	})

	It("names a copy in a pull member whose Work the hub has lost, until it is removed", func(ctx SpecContext) {
		member, stray := f.Members[1], harness.NewConfigMap("shop", "stray", "v")
		marked := harness.Get[corev1.ConfigMap](ctx, Default, member, "shop", "settings")
		stray.Labels, stray.Annotations = marked.Labels, marked.Annotations
		stray.Annotations[workv1alpha2.WorkNameAnnotation] = "lost"
		member.Make(ctx, stray)
		b.open(address)
		b.sees("#problems", "ConfigMap shop/stray in member2", "has no Work", "kubectl --context member2 delete configmap/stray -n shop")
		AddReportEntry("navarch status", f.Navarch(ctx, "status").OK())
		member.Kubectl(ctx, "delete", "configmap/stray", "-n", "shop").OK()
		Eventually(b.text).WithArguments("#problems").ShouldNot(ContainSubstring("shop/stray"))
	})

	Context("with many long names", func() {
		const long = "settings-of-the-recommendation-service-for-the-northern-region-in-production-"
		BeforeAll(func(ctx SpecContext) {
			for i := range 30 {
				f.Hub.Make(ctx, harness.NewConfigMap("shop", fmt.Sprintf("%s%02d", long, i), "v"))
			}
		})
		AfterEach(func() { b.do(chromedp.EmulateViewport(1280, 760)) })

		DescribeTable("shows whole names, and how each object is doing", func(width int) {
			b.do(chromedp.EmulateViewport(int64(width), 900))
			b.open(address)
			b.sees("#problems", "Next:")
			b.shoot(fmt.Sprint("fleet-", width))
			b.open(address + "#workloads")
			b.sees("#grid", long+"29")
			b.shoot(fmt.Sprint("workloads-", width))
			Expect(b.eval(`[...document.querySelectorAll("#grid .name")].some((e) => e.scrollWidth > e.clientWidth)`)).To(Equal("false"))
			Expect(b.eval(`document.querySelector("#grid td").getBoundingClientRect().right < innerWidth`)).To(Equal("true"))
			Expect(b.eval(`document.documentElement.scrollWidth <= innerWidth`)).To(Equal("true"))
		}, Entry("on a wide screen", 1920), Entry("on a phone", 400))

		It("returns from an object to the same place in the grid", func() {
			const place = `document.querySelector(".matrix .scroll")?.scrollTop + " " + document.activeElement.dataset.key`
			b.open(address + "#workloads")
			b.sees("#grid", long+"29")
			b.press("/", kb.Enter, kb.PageDown, kb.PageDown, kb.PageDown, kb.ArrowRight)
			before, err := b.eval(place)
			Expect(before, err).To(MatchRegexp(`^[1-9].* 1$`))
			b.press(kb.Enter)
			b.sees("#tree", long)
			Expect(b.eval(`history.back()`)).Error().NotTo(HaveOccurred())
			Eventually(b.eval).WithArguments(place).Should(Equal(before))
		})
	})

	It("stops saying that it is live soon after the manager has died", func(ctx SpecContext) {
		b.open(address)
		b.sees("#link", "Live")
		// This fleet's manager takes no Lease. This is what one that does leaves behind when it is killed.
		lease := &coordinationv1.Lease{
			ObjectMeta: harness.Named("navarch-system", "navarch-manager"),
			Spec:       coordinationv1.LeaseSpec{HolderIdentity: new("killed"), RenewTime: new(metav1.NowMicro())},
		}
		f.Hub.Make(ctx, lease)
		DeferCleanup(func(ctx SpecContext) { Expect(f.Hub.Delete(ctx, lease)).To(Succeed()) })
		Eventually(b.text).WithArguments("#link").WithTimeout(15 * time.Second).Should(Equal("No manager"))
		Expect(b.count("main.stale")).To(Equal(1))
	})

	It("says when a member, the hub or the command is away, and recovers", func(ctx SpecContext) {
		b.open(address)
		Expect(f.Stop(ctx, "member3")).To(Succeed())
		b.sees(".card:first-child", "member3 Not ready", "Its capacity is unknown")
		b.prefer("dark")
		b.shoot("fleet-dark")
		b.prefer("light")
		b.open(address + web)
		b.sees("#reasons", "member1 placed")

		Expect(f.Stop(ctx, "hub")).To(Succeed())
		b.sees("#banners", "This is out of date: cannot reach the hub")
		b.sees("#link", "Out of date")
		Expect(b.text("main")).To(And(ContainSubstring("ResourceBinding shop/web-deployment"), ContainSubstring("member1 placed")))
		b.press("1")
		b.sees("#members", "member1")
		b.shoot("outage")
		Expect(f.Start(ctx, "hub")).To(Succeed())
		b.sees("#link", "Live")
		f.Hub.Kubectl(ctx, "patch", "cluster/member1", "--type=merge", "-p", `{"spec":{"region":"north"}}`).OK()
		b.sees("#members", "north")

		Eventually(session.Interrupt()).Should(gexec.Exit(0))
		b.sees("#banners", "navarch ui has stopped")
	})
})
