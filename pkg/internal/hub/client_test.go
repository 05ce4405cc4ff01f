package hub_test

import (
	"context"
	"sync"
	"testing"
	"time"

	"github.com/go-logr/logr"
	workv1alpha1 "github.com/karmada-io/api/work/v1alpha1"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/navarch-io/navarch/pkg/internal/hub"
	"github.com/navarch-io/navarch/pkg/internal/hub/server"
	"github.com/navarch-io/navarch/pkg/internal/install"
	"github.com/navarch-io/navarch/pkg/sandbox"
)

func TestHub(t *testing.T) {
	RegisterFailHandler(Fail)
	SetDefaultEventuallyTimeout(30 * time.Second)
	EnforceDefaultTimeoutsWhenUsingContexts()
	log.SetLogger(logr.Discard())
	RunSpecs(t, "Hub")
}

var (
	api     *server.Server
	whole   cache.Cache
	connect func(cache.Cache) client.Client
	// confined makes a cache such as an agent's, which sees one namespace.
	confined func(namespace string) cache.Cache
)

// Every cache takes in each change late, so that a read which did not wait would miss it.
var _ = BeforeSuite(func(ctx SpecContext) {
	box, err := sandbox.Up(ctx, sandbox.Options{Dir: GinkgoT().TempDir(), Empty: true, Bare: true})
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(func(ctx SpecContext) { Expect(box.Down(ctx)).To(Succeed()) })
	config, err := box.Config("hub")
	Expect(err).NotTo(HaveOccurred())
	api, err = server.Connect(ctx, config, server.Hub)
	Expect(err).NotTo(HaveOccurred())
	Expect(install.Install(ctx, api, hub.Identity{})).Error().NotTo(HaveOccurred())

	httpClient, err := rest.HTTPClientFor(config)
	Expect(err).NotTo(HaveOccurred())
	mapper, err := apiutil.NewDynamicRESTMapper(config, httpClient)
	Expect(err).NotTo(HaveOccurred())
	options := cache.Options{HTTPClient: httpClient, Scheme: api.Scheme(), Mapper: mapper}
	options.DefaultTransform = toolscache.TransformFunc(func(object any) (any, error) {
		<-time.After(30 * time.Millisecond)
		return object, nil
	})
	options.NewInformer = func(source toolscache.ListerWatcher, kind runtime.Object, resync time.Duration, indexers toolscache.Indexers) toolscache.SharedIndexInformer {
		return toolscache.NewSharedIndexInformer(withGaps(toolscache.ToListerWatcherWithContext(source)), kind, resync, indexers)
	}
	whole, err = cache.New(config, options)
	Expect(err).NotTo(HaveOccurred())
	connect = func(reader cache.Cache) client.Client {
		c, err := hub.NewClient(config, client.Options{HTTPClient: httpClient, Scheme: api.Scheme(), Mapper: mapper, Cache: &client.CacheOptions{Reader: reader}})
		Expect(err).NotTo(HaveOccurred())
		return c
	}
	confined = func(namespace string) cache.Cache {
		options.DefaultNamespaces = map[string]cache.Config{namespace: {}}
		c, err := cache.New(config, options)
		Expect(err).NotTo(HaveOccurred())
		start(c)
		return c
	}
	start(whole)
})

// gap is locked for as long as the watches are to miss every event.
var gap sync.RWMutex

// withGaps ends a watch that has missed an event as an API server does, so that its informer lists again.
func withGaps(source toolscache.ListerWatcherWithContext) toolscache.ListerWatcher {
	return &toolscache.ListWatch{
		ListWithContextFunc: source.ListWithContext,
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			events, err := source.WatchWithContext(ctx, options)
			if err != nil {
				return nil, err
			}
			return watch.Filter(events, func(event watch.Event) (watch.Event, bool) {
				if !gap.TryRLock() {
					gap.RLock()
					event = watch.Event{Type: watch.Error, Object: &apierrors.NewResourceExpired("too old").ErrStatus}
				}
				gap.RUnlock()
				return event, true
			}), nil
		},
	}
}

func start(c cache.Cache) {
	running, stop := context.WithCancel(context.Background())
	DeferCleanup(stop)
	go func() {
		defer GinkgoRecover()
		Expect(c.Start(running)).To(Succeed())
	}()
	Expect(c.WaitForCacheSync(running)).To(BeTrue())
}

func newNamespace(ctx context.Context, prefix string) string {
	GinkgoHelper()
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{GenerateName: prefix}}
	Expect(api.Create(ctx, namespace)).To(Succeed())
	return namespace.Name
}

var _ = DescribeTableSubtree("The hub's client", func(agent bool) {
	const finalizer = "example.com/keep"
	var ours client.Client
	var work *workv1alpha1.Work
	BeforeEach(func(ctx SpecContext) {
		work = &workv1alpha1.Work{ObjectMeta: metav1.ObjectMeta{Namespace: newNamespace(ctx, "karmada-es-"), Name: "a", Labels: map[string]string{"a": "b"}}}
		work.Spec.Workload.Manifests = []workv1alpha1.Manifest{{RawExtension: runtime.RawExtension{Raw: []byte(`{"apiVersion":"v1","kind":"Namespace","metadata":{"name":"a"}}`)}}}
		reader := whole
		if agent {
			reader = confined(work.Namespace)
		}
		ours = connect(reader)
		Expect(ours.Create(ctx, work)).To(Succeed())
	})
	read := func(ctx context.Context) (*workv1alpha1.Work, error) {
		var stored workv1alpha1.Work
		return &stored, ours.Get(ctx, client.ObjectKeyFromObject(work), &stored)
	}
	list := func(ctx context.Context) ([]workv1alpha1.Work, error) {
		var stored workv1alpha1.WorkList
		err := ours.List(ctx, &stored, client.InNamespace(work.Namespace))
		return stored.Items, err
	}

	It("reads each of its writes at once", func(ctx SpecContext) {
		Expect(read(ctx)).To(And(HaveField("UID", work.UID), HaveField("CreationTimestamp", work.CreationTimestamp), HaveField("Spec", work.Spec)))

		work.Spec.SuspendDispatching = new(true)
		Expect(ours.Update(ctx, work)).To(Succeed())
		Expect(work.Generation).To(BeEquivalentTo(2))
		Expect(list(ctx)).To(ConsistOf(HaveField("Spec", work.Spec)))

		work.Status.Conditions = []metav1.Condition{{Type: "Applied", Status: "True", Reason: "Done", LastTransitionTime: work.CreationTimestamp}}
		Expect(ours.Status().Update(ctx, work)).To(Succeed())
		Expect(read(ctx)).To(And(HaveField("Status", work.Status), HaveField("Spec", work.Spec), HaveField("Labels", work.Labels)))

		Expect(ours.Patch(ctx, work, client.RawPatch(types.MergePatchType, []byte(`{"metadata":{"labels":{"a":"c"}}}`)))).To(Succeed())
		Expect(read(ctx)).To(HaveField("Labels", HaveKeyWithValue("a", "c")))

		Expect(ours.Delete(ctx, work)).To(Succeed())
		_, err := read(ctx)
		Expect(err).To(Satisfy(apierrors.IsNotFound))
	}, SpecTimeout(time.Minute))

	It("reads a deletion that a finalizer holds, and then its end", func(ctx SpecContext) {
		work.Finalizers = []string{finalizer}
		Expect(ours.Update(ctx, work)).To(Succeed())
		for range 2 {
			Expect(ours.Delete(ctx, work)).To(Succeed())
			Expect(read(ctx)).To(HaveField("DeletionTimestamp", Not(BeNil())))
		}
		held, err := read(ctx)
		Expect(err).NotTo(HaveOccurred())
		held.Finalizers = nil
		Expect(ours.Update(ctx, held)).To(Succeed())
		Eventually(ctx, list).Should(BeEmpty())
	}, SpecTimeout(time.Minute))

	Context("after a gap in the watch", func() {
		var endGap func()
		BeforeEach(func(ctx SpecContext) {
			Expect(read(ctx)).To(HaveField("UID", work.UID))
			gap.Lock()
			endGap = sync.OnceFunc(gap.Unlock)
			DeferCleanup(endGap)
		})
		// expectWait also gives the event time to reach the watch before the gap ends.
		expectWait := func(ctx context.Context, wait time.Duration) {
			GinkgoHelper()
			ctx, cancel := context.WithTimeout(ctx, wait)
			defer cancel()
			_, err := read(ctx)
			Expect(err).To(MatchError(context.DeadlineExceeded))
		}

		It("reads an object that was made again after its deletion", func(ctx SpecContext) {
			Expect(ours.Delete(ctx, work)).To(Succeed())
			again := &workv1alpha1.Work{ObjectMeta: metav1.ObjectMeta{Namespace: work.Namespace, Name: work.Name}, Spec: work.Spec}
			Expect(api.Create(ctx, again)).To(Succeed())
			expectWait(ctx, time.Second)
			endGap()
			Expect(read(ctx)).To(HaveField("UID", again.UID))
			Expect(list(ctx)).To(ConsistOf(HaveField("UID", again.UID)))
		}, SpecTimeout(30*time.Second))

		It("waits while the cache is behind, but not for an update whose object has gone", func(ctx SpecContext) {
			work.Labels = nil
			Expect(ours.Update(ctx, work)).To(Succeed())
			Expect(api.Delete(ctx, work)).To(Succeed())
			expectWait(ctx, 6*time.Second)
			endGap()
			_, err := read(ctx)
			Expect(err).To(Satisfy(apierrors.IsNotFound))
			Expect(list(ctx)).To(BeEmpty())
		}, SpecTimeout(40*time.Second))
	})

	It("does not wait for a write that was refused", func(ctx SpecContext) {
		Expect(ours.Delete(ctx, work, client.Preconditions{ResourceVersion: new("1")})).To(Satisfy(apierrors.IsConflict))
		stale := work.DeepCopy()
		stale.ResourceVersion = "1"
		Expect(ours.Status().Update(ctx, stale)).To(Satisfy(apierrors.IsConflict))
		Expect(read(ctx)).To(HaveField("ResourceVersion", work.ResourceVersion))
	}, SpecTimeout(time.Minute))

	It("neither deletes an object that has replaced the given one, nor waits for that", func(ctx SpecContext) {
		Expect(api.Delete(ctx, work)).To(Succeed())
		Eventually(ctx, list).Should(BeEmpty())
		Expect(api.Create(ctx, &workv1alpha1.Work{ObjectMeta: metav1.ObjectMeta{Namespace: work.Namespace, Name: work.Name}, Spec: work.Spec})).To(Succeed())
		Expect(ours.Delete(ctx, work)).To(Satisfy(apierrors.IsConflict))
		Eventually(ctx, list).Should(HaveLen(1))
	}, SpecTimeout(time.Minute))
},
	Entry("in the manager", false),
	Entry("in an agent", true),
)
