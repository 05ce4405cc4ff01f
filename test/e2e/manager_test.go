package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"
	"github.com/onsi/gomega/gexec"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
)

// managerProcess is a navarch-manager that a spec runs itself.
type managerProcess struct {
	*gexec.Session
	metrics, probes string
}

func runManager(ctx context.Context) managerProcess {
	GinkgoHelper()
	var addresses [2]string
	var listeners [2]net.Listener
	for i := range listeners {
		var err error
		listeners[i], err = new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
		Expect(err).NotTo(HaveOccurred())
		addresses[i] = listeners[i].Addr().String()
	}
	for _, listener := range listeners {
		Expect(listener.Close()).To(Succeed())
	}
	session := Run(ctx, nil, programs.Manager, "--kubeconfig", fleet.Kubeconfig(), "--metrics-bind-address", addresses[0], "--health-probe-bind-address", addresses[1]).Start()
	return managerProcess{Session: session, metrics: addresses[0], probes: addresses[1]}
}

func fetchPage(ctx context.Context, address, path string) (string, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+address+path, nil)
	if err != nil {
		return "", err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if response.StatusCode != http.StatusOK {
		return "", fmt.Errorf("%s: %s", path, response.Status)
	}
	return string(body), err
}

var _ = Describe("navarch-manager", func() {
	It("serves probes and metrics, records events, logs JSON, and hands over cleanly to a standby", func(ctx SpecContext) {
		ns := fleet.Namespace(ctx)
		Expect(fleet.Stop(ctx, "manager")).To(Succeed())
		DeferCleanup(func(ctx SpecContext) {
			Expect(hub.Delete(ctx, &coordinationv1.Lease{ObjectMeta: named("navarch-system", "navarch-manager")})).To(Succeed())
			Expect(fleet.Start(ctx, "manager")).To(Succeed())
		})
		leader := runManager(ctx)
		Eventually(leader.Err).Should(gbytes.Say("acquired lease"))
		standby := runManager(ctx)
		for _, manager := range []managerProcess{leader, standby} {
			Eventually(ctx, fetchPage).WithArguments(manager.probes, "/healthz").Should(Equal("ok"))
			Eventually(ctx, fetchPage).WithArguments(manager.probes, "/readyz").Should(Equal("ok"))
		}

		hub.Make(ctx, newPolicy(ns, "first", on(m1), deployments, configMaps), newDeployment(ns, "web", 1))
		Await(ctx, hub, ns, "web", hasReady(1))
		Eventually(ctx, func(g Gomega) {
			work := worksOf(ctx, g, Get[Binding](ctx, g, hub, ns, "web-deployment"))[0]
			for subject, reasons := range map[[2]string][]string{
				{ns, "web"}:                 {"ApplyPolicySucceed", "ScheduleBindingSucceed", "SyncWorkSucceed", "SyncSucceed", "AggregateStatusSucceed"},
				{ns, "web-deployment"}:      {"ScheduleBindingSucceed", "SyncWorkSucceed", "AggregateStatusSucceed"},
				{work.Namespace, work.Name}: {"SyncSucceed", "WorkDispatching", "ReflectStatusSucceed", "InterpretHealthSucceed"},
			} {
				for _, reason := range reasons {
					g.Expect(hub.Events(ctx, g, subject[0], subject[1], reason)).To(ContainElement(HaveField("Type", corev1.EventTypeNormal)), "%s on %v", reason, subject)
				}
			}
		}).Should(Succeed())
		Expect(fetchPage(ctx, leader.metrics, "/metrics")).To(And(
			ContainSubstring(`cluster_ready_state{member_cluster="member1"} 1`),
			MatchRegexp(`work_sync_workload_duration_seconds_count\{result="success"\} [1-9]`),
			MatchRegexp(`karmada_scheduler_schedule_attempts_total\{result="scheduled"\} [1-9]`),
			MatchRegexp(`navarch_member_writes_total\{action="apply",member_cluster="member1"\} [1-9]`),
			MatchRegexp(`navarch_member_token_expiry_timestamp_seconds\{member_cluster="member1"\} [1-9]`),
			MatchRegexp(`workqueue_adds_total\{controller="deliver".*\} [1-9]`)))
		Expect(fetchPage(ctx, standby.metrics, "/metrics")).NotTo(ContainSubstring("cluster_ready_state"))

		By("ending the leader")
		Eventually(leader.Terminate()).Should(gexec.Exit(0))
		for line := range strings.Lines(string(leader.Err.Contents())) {
			var record struct{ Level, Msg string }
			Expect(json.Unmarshal([]byte(line), &record)).To(Succeed(), line)
			Expect(record.Msg).NotTo(BeEmpty())
		}
		hub.Make(ctx, newConfigMap(ns, "after", "v"))
		Await[corev1.ConfigMap](ctx, m1, ns, "after")
		Expect(fleet.Navarch(ctx, "status").OK()).NotTo(ContainSubstring("Warning"))

		Eventually(standby.Terminate()).Should(gexec.Exit(0))
		Expect(fleet.Navarch(ctx, "status").OK()).To(ContainSubstring("no navarch-manager holds"))
	})
})
