//go:build chaos

package chaos

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"syscall"
	"time"

	. "github.com/onsi/gomega"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/navarch-io/navarch/test/harness"
)

// kind is a kind of fault.
type kind struct {
	name    string
	targets []string
	// odds is the kind's share of the faults beyond the one that every seed has. Restarts are too slow to have more.
	odds int
	// outage is set if it can make a member count as down.
	outage bool
	inject injector
}

// injector causes a fault and ends it. It reports whether Navarch ran into the fault.
type injector func(context.Context, *Testbed, *fault) (met bool)

type fault struct {
	*kind
	target string
	lasts  time.Duration
	// harsh picks the second of a kind's two forms.
	harsh bool
}

var kinds = []*kind{
	{"hang", memberNames, 4, true, hang},
	{"refuse", memberNames, 4, true, cut(func(m *Member) *harness.Link { return m.Link }, harness.Refusing)},
	{"answer 429", memberNames, 4, true, failing(throttle)},
	{"answer 500", memberNames, 4, true, failing(crash)},
	{"reject the token", memberNames, 3, true, failing(rejectToken)},
	{"withdraw all rights", memberNames, 3, false, failing(forgetUser)},
	{"lose the answers to writes", memberNames, 3, false, loseAnswers},
	{"fail discovery", memberNames, 4, false, failDiscovery},
	{"compact the watch history", memberNames, 3, false, compact},
	{"restart the member", memberNames, 0, false, restart},
	{"lose the credential's Secret", pushMembers, 2, true, loseSecret},
	{"hang towards the hub", pullMembers, 2, true, cut(func(m *Member) *harness.Link { return m.Uplink }, harness.Hanging)},
	{"be refused by the hub", pullMembers, 2, true, cut(func(m *Member) *harness.Link { return m.Uplink }, harness.Refusing)},
	{"kill the agent", pullMembers, 2, true, killAgent},
	{"kill the manager", []string{"manager"}, 1, false, killManager},
	{"change the leader", []string{"manager"}, 1, false, changeLeader},
	{"restart the hub", []string{hubName}, 0, false, restart},
	{"restart etcd", []string{"etcd"}, 0, false, restart},
	{"drain", memberNames, 2, false, drain},
	{"unjoin and join again", memberNames, 1, false, rejoin},
	{"mistype the Cluster's label", memberNames, 1, false, mislabel},
	{"delete the execution namespace", memberNames, 1, false, deleteExecutionNamespace},
	{"delete the Works", memberNames, 1, false, deleteWorks},
	{"flood the hub", []string{floodNamespace}, 0, false, flood},
}

// hold waits for the length of a fault. It waits a little longer if count has not risen, because then no request has run into the fault.
func (f *fault) hold(ctx context.Context, count func() int, begin func()) (met bool) {
	before := count()
	begin()
	pass(ctx, f.lasts)
	for range 15 {
		if count() > before {
			return true
		}
		pass(ctx, 100*time.Millisecond)
	}
	return false
}

func cut(choose func(*Member) *harness.Link, mode harness.LinkMode) injector {
	return func(ctx context.Context, fleet *Testbed, f *fault) bool {
		link := choose(fleet.Members[f.target])
		defer link.Set(harness.Open)
		return f.hold(ctx, link.Dials, func() { link.Set(mode) })
	}
}

func (f *fault) intercept(ctx context.Context, fleet *Testbed, t trouble, endWatches bool) bool {
	gateway := fleet.Members[f.target].Gateway
	defer gateway.trouble.Store(nil)
	return f.hold(ctx, func() int { return int(gateway.met.Load()) }, func() {
		gateway.trouble.Store(&t)
		if endWatches {
			gateway.EndWatches()
		}
	})
}

// hang drops connections and never answers new ones. If harsh, they all stay open, and requests and watches go silent on them.
func hang(ctx context.Context, fleet *Testbed, f *fault) bool {
	if !f.harsh {
		return cut(func(m *Member) *harness.Link { return m.Link }, harness.Hanging)(ctx, fleet, f)
	}
	gateway := fleet.Members[f.target].Gateway
	gateway.stall.Lock()
	defer gateway.stall.Unlock()
	over := make(chan struct{})
	defer close(over)
	return f.intercept(ctx, fleet, trouble{func(*http.Request) bool { return true }, func(w http.ResponseWriter, r *http.Request, _ http.Handler) {
		<-over
		gateway.ServeHTTP(w, r)
	}}, false)
}

// failing has two forms. In the harsh one all requests fail and watches end. In the other the member goes on passing its health check.
func failing(answer func(http.ResponseWriter, *http.Request, http.Handler)) injector {
	return func(ctx context.Context, fleet *Testbed, f *fault) bool {
		return f.intercept(ctx, fleet, trouble{func(r *http.Request) bool { return f.harsh || !isProbe(r) }, answer}, f.harsh)
	}
}

func throttle(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
	w.Header().Set("Retry-After", "1")
	reply(w, http.StatusTooManyRequests, failure(http.StatusTooManyRequests, metav1.StatusReasonTooManyRequests))
}

func crash(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
	reply(w, http.StatusInternalServerError, failure(http.StatusInternalServerError, metav1.StatusReasonInternalError))
}

// rejectToken makes the member itself answer 401.
func rejectToken(w http.ResponseWriter, r *http.Request, member http.Handler) {
	r.Header.Set("Authorization", "Bearer revoked")
	member.ServeHTTP(w, r)
}

// forgetUser makes the member itself answer 403.
func forgetUser(w http.ResponseWriter, r *http.Request, member http.Handler) {
	r.Header.Del("Authorization")
	member.ServeHTTP(w, r)
}

// loseAnswers lets writes through to the member, but answers that they failed.
func loseAnswers(ctx context.Context, fleet *Testbed, f *fault) bool {
	return f.intercept(ctx, fleet, trouble{isWrite, func(w http.ResponseWriter, r *http.Request, member http.Handler) {
		member.ServeHTTP(httptest.NewRecorder(), r)
		crash(w, r, member)
	}}, false)
}

// failDiscovery answers with an error or, if harsh, claims that the member serves nothing.
func failDiscovery(ctx context.Context, fleet *Testbed, f *fault) bool {
	return f.intercept(ctx, fleet, trouble{isDiscovery, func(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
		if f.harsh {
			reply(w, http.StatusOK, object{})
		} else {
			reply(w, http.StatusServiceUnavailable, failure(http.StatusServiceUnavailable, metav1.StatusReasonServiceUnavailable))
		}
	}}, false)
}

// compact lets watchers fall behind, and compacts etcd. An API server would resume their watches from its own cache,
// so the gateway gives the answer of one whose cache has moved on too.
func compact(ctx context.Context, fleet *Testbed, f *fault) bool {
	compacted := make(chan struct{})
	defer close(compacted)
	resumes := func(r *http.Request) bool { return isWatch(r) && !r.URL.Query().Has("sendInitialEvents") }
	met := f.intercept(ctx, fleet, trouble{resumes, func(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
		<-compacted
		reply(w, http.StatusOK, object{"type": "ERROR", "object": failure(http.StatusGone, metav1.StatusReasonExpired)})
	}}, true)
	// It fails while etcd restarts, or if another fault has just compacted as far.
	_ = fleet.Store.Compact(ctx, fleet.Checker.Revision())
	return met
}

// restart kills an API server or etcd, and returns once it serves again.
func restart(ctx context.Context, fleet *Testbed, f *fault) bool {
	Expect(fleet.Kill(ctx, f.target)).To(Succeed())
	pass(ctx, f.lasts)
	// An API server that starts while etcd is down may give up.
	Eventually(ctx, func() error { return fleet.Start(ctx, f.target) }).Should(Succeed())
	return true
}

func loseSecret(ctx context.Context, fleet *Testbed, f *fault) bool {
	var secret corev1.Secret
	Eventually(ctx, func() error {
		return fleet.Hub.Get(ctx, client.ObjectKey{Namespace: "karmada-cluster", Name: f.target}, &secret)
	}).Should(Succeed())
	Eventually(ctx, func() error { return client.IgnoreNotFound(fleet.Hub.Delete(ctx, &secret)) }).Should(Succeed())
	pass(ctx, f.lasts)
	secret.ResourceVersion, secret.UID = "", ""
	Eventually(ctx, func() error { return client.IgnoreAlreadyExists(fleet.Hub.Create(ctx, &secret)) }).Should(Succeed())
	return true
}

func killAgent(ctx context.Context, fleet *Testbed, f *fault) bool {
	defer fleet.Members[f.target].Agent.Stop(syscall.SIGKILL)()
	pass(ctx, f.lasts)
	return true
}

// leader waits until a manager leads, and returns it with the Lease that it holds.
func (f *Testbed) leader(ctx context.Context) (manager *Program, lease *coordinationv1.Lease) {
	lease = &coordinationv1.Lease{}
	Eventually(ctx, func(g Gomega) {
		i := slices.IndexFunc(f.Managers, (*Program).Leads)
		g.Expect(i).NotTo(Equal(-1), "no manager leads")
		manager = f.Managers[i]
		g.Expect(f.Hub.Get(ctx, client.ObjectKey{Namespace: "navarch-system", Name: "navarch-manager"}, lease)).To(Succeed())
		g.Expect(manager.Leads()).To(BeTrue())
	}).Should(Succeed())
	return manager, lease
}

// killManager kills the leader and ends its Lease, so that the run does not wait 15 s for the Lease to expire.
func killManager(ctx context.Context, fleet *Testbed, f *fault) bool {
	manager, lease := fleet.leader(ctx)
	defer manager.Stop(syscall.SIGKILL)()
	pass(ctx, f.lasts)
	release := fmt.Appendf(nil, `[{"op": "test", "path": "/spec/holderIdentity", "value": %q}, {"op": "replace", "path": "/spec/holderIdentity", "value": ""}]`, *lease.Spec.HolderIdentity)
	// If this fails, the Lease runs out by itself.
	_ = fleet.Hub.Patch(ctx, lease, client.RawPatch(types.JSONPatchType, release))
	return true
}

// changeLeader ends the leader as an upgrade would, and keeps it down until the other has taken over.
func changeLeader(ctx context.Context, fleet *Testbed, _ *fault) bool {
	manager, _ := fleet.leader(ctx)
	defer manager.Stop(syscall.SIGTERM)()
	fleet.leader(ctx)
	return true
}
