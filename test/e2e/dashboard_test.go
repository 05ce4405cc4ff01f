package e2e

import (
	"context"
	"encoding/json"
	"net/url"
	"regexp"
	"strconv"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"
	"github.com/onsi/gomega/gexec"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
)

// What a browser makes of these answers is tested in test/ui.
var _ = Describe("navarch ui", func() {
	type reply struct {
		Namespace, Error string
		Data             json.RawMessage
	}
	start := func(ctx context.Context, flags ...string) (*gexec.Session, *url.URL) {
		GinkgoHelper()
		session := fleet.Navarch(ctx, append([]string{"ui"}, flags...)...).Start()
		Eventually(session.Out).Should(gbytes.Say(`^http://127\.0\.0\.1:\d+/\w{26}/\n`), func() string { return string(session.Err.Contents()) })
		address, err := url.Parse(strings.TrimSpace(string(session.Out.Contents())))
		Expect(err).NotTo(HaveOccurred())
		return session, address
	}
	get := func(ctx context.Context, address *url.URL, path string) (r reply, err error) {
		body, err := fetchPage(ctx, address.Host, address.Path+"api/"+path)
		if err == nil {
			err = json.Unmarshal([]byte(body), &r)
		}
		return r, err
	}
	data := func(want ...string) OmegaMatcher {
		all := []OmegaMatcher{HaveField("Error", "")}
		for _, text := range want {
			all = append(all, HaveField("Data", WithTransform(func(raw json.RawMessage) string { return string(raw) }, ContainSubstring(text))))
		}
		return And(all...)
	}

	It("shows each user what their own credentials may read, live and only with its token", func(ctx SpecContext) {
		ns, other := fleet.Namespace(ctx), fleet.Namespace(ctx)
		hub.Make(ctx, &rbacv1.RoleBinding{
			ObjectMeta: named(ns, "alice"), RoleRef: rbacv1.RoleRef{Kind: "ClusterRole", Name: "navarch:tenant"}, Subjects: []rbacv1.Subject{{Kind: "User", Name: "alice"}},
		})
		session, admin := start(ctx)
		web := newDeployment(ns, "web", 3)
		hub.Make(ctx, newPolicy(ns, "web", divided(2, 1), deployments), web,
			newPolicy(other, "secrets", on(m1), Selector{APIVersion: "v1", Kind: "Secret"}),
			&corev1.Secret{ObjectMeta: named(other, "hidden"), StringData: map[string]string{"key": "value"}})
		object, secret := "?group=apps&kind=Deployment&name=web&namespace="+ns, "?kind=Secret&name=hidden&namespace="+other

		By("following the hub as an administrator")
		Eventually(ctx, get).WithArguments(admin, "grid?namespace="+ns).Should(data("3/3 ready, divided, healthy in 2 of 2 members"))
		hub.Merge(ctx, web, `{"spec":{"replicas":6}}`)
		Eventually(ctx, get).WithArguments(admin, "object"+object).Should(data("6/6 ready", `"state":"healthy"`, "karmada-es-member2/"))
		Expect(get(ctx, admin, "reasons"+object)).To(data(`"result":"Won"`, `"share":4`))
		Expect(get(ctx, admin, "fleet")).To(data(`"name":"member3"`, `"name":"cpu"`))
		Expect(get(ctx, admin, "nodes")).To(data(`"nodes":[`))
		Expect(get(ctx, admin, "object?kind=ConfigMap&name=absent&namespace="+ns)).To(HaveField("Error", ContainSubstring("the hub has no ConfigMap")))

		By("in one namespace, without listing the fleet's Works for every request")
		_, narrow := start(ctx, "-n", ns)
		workLists := func() (count float64) {
			metrics := hub.Kubectl(ctx, "get", "--raw", "/metrics").OK()
			for _, line := range regexp.MustCompile(`(?m)^apiserver_request_total\{.*,resource="works",scope="cluster",.*verb="LIST".*\} (\S+)$`).FindAllStringSubmatch(metrics, -1) {
				more, err := strconv.ParseFloat(line[1], 64)
				Expect(err).NotTo(HaveOccurred())
				count += more
			}
			return count
		}
		before := workLists()
		for range 20 {
			Expect(get(ctx, narrow, "object"+object)).To(data("karmada-es-member2/"))
		}
		Expect(workLists() - before).To(BeNumerically("~", 5, 4))

		By("as a viewer, who may read a Secret's binding and not the Secret")
		_, viewer := start(ctx, "--as", "victor", "--as-group", "navarch:viewers")
		Eventually(ctx, get).WithArguments(viewer, "object"+secret).Should(data("healthy in 1 of 1 members", other+"/secrets"))

		By("as a tenant")
		alice := []string{"--as", "alice", "--as-group", "navarch:tenants"}
		Expect(fleet.Navarch(ctx, append([]string{"ui"}, alice...)...).Fails()).To(ContainSubstring(`namespace "default": name one of yours with -n`))
		_, tenant := start(ctx, append(alice, "-n", ns)...)
		Expect(get(ctx, tenant, "grid")).To(And(HaveField("Namespace", ns), data(`"total":1,`, `"name":"web"`)))
		Expect(get(ctx, tenant, "object"+object)).To(And(data("6/6 ready"), Not(data("karmada-es-"))))
		Expect(get(ctx, tenant, "reasons"+object)).To(data(`"share":4`, "the members' capacity"))
		Expect(get(ctx, tenant, "nodes")).To(HaveField("Error", ContainSubstring("may not read")))
		Expect(get(ctx, tenant, "object"+secret)).Error().To(MatchError(ContainSubstring("400")))

		By("with another run's token, on a port that is taken, and when interrupted")
		Expect(fetchPage(ctx, admin.Host, tenant.Path)).Error().To(MatchError(ContainSubstring("403")))
		Expect(fleet.Navarch(ctx, "ui", "--port", admin.Port()).Fails()).To(ContainSubstring("choose another --port"))
		Eventually(session.Interrupt()).Should(gexec.Exit(0))
	})
})
