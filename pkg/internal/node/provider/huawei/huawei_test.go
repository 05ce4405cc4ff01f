package huawei_test

import (
	"context"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/node/provider"
	"github.com/navarch-io/navarch/pkg/internal/node/provider/huawei"
)

var _ = Describe("The Huawei provider", func() {
	var (
		ecs *cloud
		p   provider.Provider
	)
	BeforeEach(func() {
		ecs = newCloud()
		p = ecs.connect(ecs.spec(), keys())
	})
	ask := func(ctx context.Context) provider.Verdict {
		return p.Round()(ctx, provider.Machine{ProviderID: "huaweicloud://" + serverID})
	}
	absent := provider.Verdict{State: provider.Gone, Cause: "ECS has no such server in this project"}
	exists := HaveField("State", provider.Exists)

	DescribeTable("reads a server's status",
		func(ctx SpecContext, want provider.Verdict, statuses ...string) {
			for _, status := range statuses {
				ecs.statuses.Store(serverID, status)
				want.Cause = `ECS gives the server's status as "` + status + `"`
				Expect(ask(ctx)).To(Equal(want))
			}
			Expect(ecs.requests.Load()).To(BeEquivalentTo(len(statuses)))
		},
		Entry("exists", provider.Verdict{State: provider.Exists},
			"ACTIVE", "BUILD", "REBOOT", "HARD_REBOOT", "REBUILD", "MIGRATING", "RESIZE", "VERIFY_RESIZE", "REVERT_RESIZE", "ERROR"),
		Entry("stopped", provider.Verdict{State: provider.Stopped}, "SHUTOFF", "SHELVED", "SHELVED_OFFLOADED"),
		Entry("stopped, and may resume", provider.Verdict{State: provider.Stopped, MayResume: true}, "PAUSED", "SUSPENDED", "SOFT_DELETED"),
		Entry("stated to be gone", provider.Verdict{State: provider.Gone, Stated: true}, "DELETED"),
		Entry("unknown", provider.Verdict{}, "UNKNOWN", "", "DELETING", "deleted"),
	)

	DescribeTable("gives no verdict on a misleading answer, and gives the same cause each time",
		func(ctx SpecContext, answer http.HandlerFunc, words string) {
			ecs.stage(answer)
			v := ask(ctx)
			Expect(v).To(Equal(provider.Verdict{Cause: v.Cause}))
			Expect(v.Cause).To(And(ContainSubstring(words), Not(ContainSubstring(accessKey))))
			Expect(ecs.requests.Load()).To(BeEquivalentTo(1))
			Expect(ask(ctx)).To(Equal(v))
		},
		Entry("the gateway's 404", reply(404, gatewayError("APIGW.0101")), `404 with the code "APIGW.0101"`),
		Entry("a 404 with Ecs.0614", reply(404, ecsError("Ecs.0614", "The ECS cannot be found.")), "Ecs.0614"),
		Entry("a 404 with a longer code", reply(404, ecsError("Ecs.01140", "no")), "Ecs.01140"),
		Entry("a 404 with the code only in its text", reply(404, ecsError("", "Ecs.0114: could not be found")), "HTTP 404"),
		Entry("a 404 whose code has no message", reply(404, ecsError("Ecs.0114", "")), "HTTP 404"),
		Entry("an empty 404", reply(404, ""), "HTTP 404"),
		Entry("a proxy's 404 page", reply(404, "<html>Ecs.0114 Not Found</html>"), "check the address"),
		Entry("the right code with a 400", reply(400, ecsError("Ecs.0114", "not found")), "HTTP 400"),
		Entry("the right code with a 500", reply(500, ecsError("Ecs.0114", "not found")), "HTTP 500"),
		Entry("the right code with a 200", reply(200, ecsError("Ecs.0114", "not found")), "without a readable server"),
		Entry("a 401", reply(401, gatewayError("APIGW.0301")), "check the credentials"),
		Entry("a 403", reply(403, ecsError("Ecs.0003", "denied")), "rights"),
		Entry("a 503", reply(503, "<html>busy</html>"), "HTTP 503"),
		Entry("a code that echoes the request", reply(400, gatewayError("bad key "+accessKey)), "(not shown)"),
		Entry("an empty 200", reply(200, ""), "without a readable server"),
		Entry("a 200 of null", reply(200, "null"), "without a readable server"),
		Entry("a 200 with no server", reply(200, `{"server":null}`), "without a readable server"),
		Entry("a login page", reply(200, "<html>Sign in</html>"), "without a readable server"),
		Entry("an empty page of a list", reply(200, `{"count":0,"servers":[],"marker":"next"}`), "without a readable server"),
		Entry("half a document", reply(200, strings.TrimSuffix(server(serverID, "DELETED"), "}}")), "without a readable server"),
		Entry("the stub for an ID that does not exist", reply(200, `{"server":{"id":"`+serverID+`","status":null,"fault":{"code":404}}}`), `status as ""`),
		Entry("another server that was deleted", reply(200, server(otherID, "DELETED")), "another server"),
		Entry("another server that runs", reply(200, server(otherID, "ACTIVE")), "another server"),
		Entry("a server with no ID", reply(200, server("", "DELETED")), "another server"),
		Entry("a 203 from a proxy", reply(203, server(serverID, "DELETED")), "HTTP 203"),
		Entry("a redirect", func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Location", r.URL.Path)
			reply(307, server(serverID, "DELETED"))(w, r)
		}, "redirects are not followed"),
		Entry("a body without end", func(w http.ResponseWriter, _ *http.Request) {
			for _, err := io.WriteString(w, server(serverID, "DELETED")); err == nil; {
				_, err = io.WriteString(w, strings.Repeat(" ", 4096))
			}
		}, "over 1 MiB"),
		Entry("a body that is cut off", func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Content-Length", "9999")
			reply(404, ecsError("Ecs.0114", "not found"))(w, r)
		}, "the connection broke"),
		Entry("a dropped connection", func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }, "the connection broke"),
	)

	It("reports throttling, and does not retry", func(ctx SpecContext) {
		ecs.stage(reply(429, gatewayError("APIGW.0308")))
		Expect(ask(ctx)).To(Equal(provider.Verdict{Throttled: true, Cause: `ECS answered HTTP 429 with the code "APIGW.0308": too many requests`}))
		Expect(ecs.requests.Load()).To(BeEquivalentTo(1))
	})

	It("follows a machine through its life, remembering nothing", func(ctx SpecContext) {
		By("being unseen while new")
		Expect(ask(ctx)).To(Equal(absent))
		Expect(ask(ctx)).To(Equal(absent))
		ecs.statuses.Store(serverID, "ACTIVE")
		Expect(ask(ctx)).To(exists)

		By("being deleted, and later forgotten")
		ecs.statuses.Store(serverID, "DELETED")
		Expect(ask(ctx).Stated).To(BeTrue())
		ecs.statuses.Delete(serverID)
		Expect(ask(ctx)).To(Equal(absent))

		By("leaving its name and address to another")
		ecs.statuses.Store(otherID, "ACTIVE")
		Expect(ask(ctx)).To(Equal(absent))
	})

	It("calls a live machine absent, never deleted, from another project, whose scope differs", func(ctx SpecContext) {
		Expect(p.Scope()).To(Equal("huawei/" + region + "/" + projectID))
		Expect(p.Region()).To(Equal(region))
		ecs.statuses.Store(serverID, "ACTIVE")
		spec := ecs.spec()
		spec.ProjectID = "another"
		p = ecs.connect(spec, keys())
		Expect(ask(ctx)).To(Equal(absent))
		Expect(p.Scope()).To(Equal("huawei/" + region + "/another"))
	})

	DescribeTable("gives up a hanging request when its context ends",
		func(ctx SpecContext, headersFirst bool) {
			ecs.stage(func(w http.ResponseWriter, r *http.Request) {
				if headersFirst {
					reply(404, ecsError("Ecs.0114", "not found"))(w, r)
					w.(http.Flusher).Flush()
				}
				<-r.Context().Done()
			})
			short, cancel := context.WithTimeout(ctx, 200*time.Millisecond)
			defer cancel()
			Expect(ask(short)).To(Equal(provider.Verdict{Cause: "asking ECS failed: no answer came in time"}))
			Eventually(ctx, ecs.open.Load).Should(BeZero())
		},
		Entry("before the headers", false, SpecTimeout(30*time.Second)),
		Entry("within the body", true, SpecTimeout(30*time.Second)),
	)

	It("keeps concurrent questions apart, and drops its connections on Close", func(ctx SpecContext) {
		ecs.statuses.Store(serverID, "ACTIVE")
		round := p.Round()
		var askers sync.WaitGroup
		for range 20 {
			for id, want := range map[string]provider.State{serverID: provider.Exists, otherID: provider.Gone} {
				askers.Go(func() {
					defer GinkgoRecover()
					Expect(round(ctx, provider.Machine{ProviderID: id}).State).To(Equal(want))
				})
			}
		}
		askers.Wait()
		Expect(ecs.open.Load()).To(BeNumerically(">", 0))
		p.Close()
		Eventually(ctx, ecs.open.Load).Should(BeZero())
	}, SpecTimeout(30*time.Second))

	It("asks only about provider IDs of its own form", func(ctx SpecContext) {
		ecs.statuses.Store(serverID, "ACTIVE")
		for _, id := range []string{"", "huaweicloud://", "huaweicloud:///" + serverID, "openstack://" + serverID, "worker", "detail", serverID + "/x", serverID + "\n"} {
			Expect(p.Recognises(id)).To(BeFalse(), id)
			Expect(p.Round()(ctx, provider.Machine{ProviderID: id}).State).To(Equal(provider.Unknown), id)
		}
		Expect(ecs.requests.Load()).To(BeZero())
		for _, id := range []string{serverID, "huaweicloud://" + serverID, strings.ToUpper(serverID)} {
			Expect(p.Recognises(id)).To(BeTrue(), id)
			Expect(p.Round()(ctx, provider.Machine{ProviderID: id})).To(exists, id)
		}
	})

	It("forgives whitespace around keys and a slash after the endpoint", func(ctx SpecContext) {
		ecs.statuses.Store(serverID, "ACTIVE")
		spec := ecs.spec()
		spec.Endpoint += "/"
		p = ecs.connect(spec, map[string][]byte{"accessKey": []byte(" " + accessKey + "\n"), "secretKey": []byte(secretKey + "\r\n")})
		Expect(ask(ctx)).To(exists)
	})

	It("uses no credentials but the Secret's, and leaves the home directory alone", func(ctx SpecContext) {
		By("putting the right keys everywhere else that the SDK looks")
		home, elsewhere := GinkgoT().TempDir(), newCloud()
		profile := filepath.Join(home, "credentials")
		Expect(os.WriteFile(profile, []byte("[basic]\nak = "+accessKey+"\nsk = "+secretKey+"\n"), 0o600)).To(Succeed())
		for name, value := range map[string]string{
			"HOME": home, "HUAWEICLOUD_SDK_CREDENTIALS_FILE": profile,
			"HUAWEICLOUD_SDK_AK": accessKey, "HUAWEICLOUD_SDK_SK": secretKey, "HUAWEICLOUD_SDK_PROJECT_ID": projectID, "HUAWEICLOUD_SDK_SECURITY_TOKEN": "ambient",
			"HUAWEICLOUD_SDK_IAM_ENDPOINT": elsewhere.URL, "HUAWEICLOUD_SDK_STS_ENDPOINT": elsewhere.URL, "HUAWEICLOUD_SDK_REGION_ECS_XX_TEST_1": elsewhere.URL,
			"HC_CONTAINER_CREDENTIALS_FULL_URI": elsewhere.URL, "HC_CONTAINER_AUTHORIZATION_TOKEN_FILE": profile,
		} {
			GinkgoT().Setenv(name, value)
		}
		ecs.statuses.Store(serverID, "ACTIVE")

		Expect(huawei.New(ecs.spec(), nil)).Error().To(MatchError(ContainSubstring("accessKey is missing")))
		Expect(huawei.New(v1alpha1.HuaweiProvider{Region: region, Endpoint: ecs.URL}, keys())).Error().To(MatchError(ContainSubstring("projectID")))
		p = ecs.connect(ecs.spec(), map[string][]byte{"accessKey": []byte(accessKey), "secretKey": []byte("wrong")})
		Expect(ecs.requests.Load()).To(BeZero())
		Expect(ask(ctx)).To(Equal(provider.Verdict{Cause: `ECS answered HTTP 401 with the code "APIGW.0301": check the credentials`}))

		ecs.stage(func(w http.ResponseWriter, r *http.Request) {
			defer GinkgoRecover()
			Expect(r.UserAgent()).To(HaveSuffix("; navarch"))
			reply(200, server(serverID, "ACTIVE"))(w, r)
		})
		p = ecs.connect(ecs.spec(), keys())
		Expect(ask(ctx)).To(exists)
		Expect(elsewhere.requests.Load()).To(BeZero())
		Expect(os.ReadDir(home)).To(HaveLen(1))
	})

	It("derives the endpoint from the region", func() {
		public, err := huawei.New(v1alpha1.HuaweiProvider{Region: region, ProjectID: projectID}, keys())
		Expect(err).NotTo(HaveOccurred())
		Expect(huawei.EndpointOf(public)).To(Equal("https://ecs.xx-test-1.myhuaweicloud.com"))
	})

	DescribeTable("refuses a bad spec without quoting it",
		func(spec v1alpha1.HuaweiProvider, words string) {
			Expect(huawei.New(spec, keys())).Error().To(MatchError(And(ContainSubstring(words), Not(ContainSubstring("hush")))))
		},
		Entry("no region", v1alpha1.HuaweiProvider{ProjectID: "p"}, "huawei.region"),
		Entry("a region that would change the host", v1alpha1.HuaweiProvider{Region: "a.example/", ProjectID: "p"}, "huawei.region"),
		Entry("a project that would change the path", v1alpha1.HuaweiProvider{Region: "r", ProjectID: "../p"}, "huawei.projectID"),
		Entry("no scheme", v1alpha1.HuaweiProvider{Region: "r", ProjectID: "p", Endpoint: "ecs.example"}, "not a valid URL"),
		Entry("a password", v1alpha1.HuaweiProvider{Region: "r", ProjectID: "p", Endpoint: "https://me:hush@ecs.example"}, "password"),
		Entry("a path", v1alpha1.HuaweiProvider{Region: "r", ProjectID: "p", Endpoint: "https://ecs.example/v1"}, "path or a query"),
	)

	DescribeTable("refuses a bad key without quoting it",
		func(key, value, words string) {
			secret := keys()
			secret[key] = []byte(value)
			Expect(huawei.New(ecs.spec(), secret)).Error().To(MatchError(And(ContainSubstring(key+words), Not(ContainSubstring("hush")))))
		},
		Entry("an empty access key", "accessKey", "", " is missing or empty"),
		Entry("a blank secret key", "secretKey", " \n", " is missing or empty"),
		Entry("a whole file", "secretKey", "id,key\nme,hush", " has spaces, line breaks"),
	)
})
