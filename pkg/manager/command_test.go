package manager

import (
	"context"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/navarch-io/navarch/pkg/internal/controllertest"
	"github.com/navarch-io/navarch/pkg/internal/hub"
	"github.com/navarch-io/navarch/pkg/internal/install"
)

var _ = It("The manager watches every installed kind before a controller asks for it", func(ctx SpecContext) {
	env := controllertest.New(ctx)
	informers, err := cache.New(env.Hub.Config, cache.Options{Scheme: hub.Scheme, ReaderFailOnMissingInformer: true})
	Expect(err).NotTo(HaveOccurred())
	Expect(watchCRDs(ctx, informers)).To(Succeed())

	running, stop := context.WithCancel(ctx)
	defer stop()
	go func() { _ = informers.Start(running) }()
	Expect(informers.WaitForCacheSync(ctx)).To(BeTrue())

	all, err := install.CRDs()
	Expect(err).NotTo(HaveOccurred())
	Expect(all).NotTo(BeEmpty())
	for _, crd := range all {
		list, err := hub.Scheme.New(crd.Kind.GroupVersion().WithKind(crd.Kind.Kind + "List"))
		Expect(err).NotTo(HaveOccurred())
		Expect(informers.List(ctx, list.(client.ObjectList))).To(Succeed(), crd.Name)
	}
})
