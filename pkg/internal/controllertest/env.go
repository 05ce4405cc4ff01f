// Package controllertest runs controllers in a test's own process, against real API servers and with a clock that the test can move.
//
// The servers run no controllers of their own. There is no garbage collector, and a spec writes the status of Pods and Nodes itself.
package controllertest

import (
	"context"
	"encoding/json"
	"maps"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	clusterv1alpha1 "github.com/karmada-io/api/cluster/v1alpha1"
	"github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/klog/v2"
	clocktesting "k8s.io/utils/clock/testing"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/hub"
	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/hub/templates"
	"github.com/navarch-io/navarch/pkg/internal/kube/discovery"
	"github.com/navarch-io/navarch/pkg/internal/kube/events"
	"github.com/navarch-io/navarch/test/harness"
)

// RunSpecs runs a package's specs. The servers start when a spec first needs them, and stop when all specs have run.
func RunSpecs(t *testing.T, description string) {
	harness.Configure(45*time.Second, 50*time.Millisecond)
	klog.SetLogger(ginkgo.GinkgoLogr)
	servers.suite = t
	ginkgo.RunSpecs(t, description)
}

// Env is what one spec works with.
type Env struct {
	// Hub is installed as `navarch init` installs a dedicated hub.
	Hub *harness.Cluster
	// Namespace is new for each spec. It exists in the hub, and in the member once Member has been called.
	Namespace string
	// Clock starts at the real time and keeps running, so that short delays such as retries end by themselves. Step skips a long one.
	// After a Step it is ahead of the timestamps that the API servers write.
	Clock *clocktesting.FakeClock

	// These are the arguments of the controllers. Restart replaces them.
	View      *hub.View
	Events    *events.Recorder
	Templates *templates.Templates
	Kinds     *discovery.Catalog

	member       *harness.Cluster
	clockStopped atomic.Bool
	// process stands for the life of one navarch-manager.
	process *process
}

// New returns the Env of the calling spec. When the spec ends, its controllers stop and every object that it made is removed.
func New(ctx context.Context) *Env {
	ginkgo.GinkgoHelper()
	server := servers.hub(ctx)
	ginkgo.DeferCleanup(server.reset)
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{GenerateName: "spec-"}}
	Expect(server.Create(ctx, namespace)).To(Succeed())
	e := &Env{Hub: server.Cluster, Namespace: namespace.Name}
	e.runClock()
	ginkgo.DeferCleanup(func() { e.process.stop() })
	e.Restart(ctx)
	return e
}

func (e *Env) runClock() {
	last := time.Now()
	e.Clock = clocktesting.NewFakeClock(last)
	ticker, done := time.NewTicker(5*time.Millisecond), make(chan struct{})
	ginkgo.DeferCleanup(func() { close(done) })
	go func() {
		defer ticker.Stop()
		for {
			select {
			case <-done:
				return
			case now := <-ticker.C:
				if !e.clockStopped.Load() {
					e.Clock.Step(now.Sub(last))
				}
				last = now
			}
		}
	}()
}

// StopClock holds the clock until resume is called, so that a slow machine cannot use up a short wait.
func (e *Env) StopClock() (resume func()) {
	e.clockStopped.Store(true)
	return func() { e.clockStopped.Store(false) }
}

// FastForward moves the clock by step, again and again, until check passes.
// A single Step can come just before a controller sets its timer, and the timer would then run in real time.
func (e *Env) FastForward(ctx context.Context, step time.Duration, check func(Gomega)) {
	ginkgo.GinkgoHelper()
	Eventually(ctx, func(g Gomega) {
		e.Clock.Step(step)
		check(g)
	}).Should(Succeed())
}

// AddCluster creates a Ready Cluster that serves the same kinds as the hub, and its execution namespace. No server is behind it.
// The edits may change its metadata, spec and status.
func (e *Env) AddCluster(ctx context.Context, name string, edits ...func(*clusterv1alpha1.Cluster)) *clusterv1alpha1.Cluster {
	ginkgo.GinkgoHelper()
	cluster := harness.NewCluster(name)
	cluster.Status.APIEnablements = e.servedKinds(ctx)
	for _, condition := range []metav1.Condition{
		{Type: clusterv1alpha1.ClusterConditionReady, Status: metav1.ConditionTrue, Reason: "ClusterReady"},
		{Type: clusterv1alpha1.ClusterConditionCompleteAPIEnablements, Status: metav1.ConditionTrue, Reason: "Complete"},
	} {
		meta.SetStatusCondition(&cluster.Status.Conditions, condition)
	}
	for _, edit := range edits {
		edit(cluster)
	}
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: names.ExecutionNamespace(name), Labels: map[string]string{names.SystemLabel: "true"}}}
	Expect(e.Hub.Create(ctx, namespace)).To(Succeed())
	status, err := json.Marshal(cluster.Status)
	Expect(err).NotTo(HaveOccurred())
	Expect(e.Hub.Create(ctx, cluster)).To(Succeed())
	// A patch cannot conflict with a controller that has already seen the Cluster.
	e.Hub.MergeStatus(ctx, cluster, `{"status":%s}`, status)
	return cluster
}

func (e *Env) servedKinds(ctx context.Context) (served []clusterv1alpha1.APIEnablement) {
	ginkgo.GinkgoHelper()
	snapshot, err := e.Kinds.Refresh(ctx, 0)
	Expect(err).NotTo(HaveOccurred())
	byVersion := map[string][]clusterv1alpha1.APIResource{}
	for _, versions := range snapshot.Kinds {
		for _, resource := range versions {
			version := resource.GroupVersion().String()
			byVersion[version] = append(byVersion[version], clusterv1alpha1.APIResource{Name: resource.Resource, Kind: resource.Kind})
		}
	}
	for _, version := range slices.Sorted(maps.Keys(byVersion)) {
		served = append(served, clusterv1alpha1.APIEnablement{GroupVersion: version, Resources: byVersion[version]})
	}
	return served
}

// Member returns a second API server, which the hub knows as the Cluster member1 in push mode.
func (e *Env) Member(ctx context.Context) *harness.Cluster {
	ginkgo.GinkgoHelper()
	if e.member != nil {
		return e.member
	}
	server := servers.member(ctx)
	ginkgo.DeferCleanup(func(ctx ginkgo.SpecContext) {
		e.process.stop()
		server.reset(ctx)
	})
	e.member = server.Cluster
	Expect(server.Create(ctx, &corev1.Namespace{ObjectMeta: harness.Named("", e.Namespace)})).To(Succeed())
	secret := &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Namespace: v1alpha1.SystemNamespace, Name: server.Name, Labels: map[string]string{names.SystemLabel: "true"}},
		Data:       map[string][]byte{clusterv1alpha1.SecretTokenKey: []byte(server.token), clusterv1alpha1.SecretCADataKey: server.Config.CAData},
	}
	Expect(e.Hub.Create(ctx, secret)).To(Succeed())
	e.AddCluster(ctx, server.Name, func(cluster *clusterv1alpha1.Cluster) {
		cluster.Spec.APIEndpoint = server.Config.Host
		cluster.Spec.SecretRef = &clusterv1alpha1.LocalSecretReference{Namespace: secret.Namespace, Name: secret.Name}
	})
	return e.member
}
