package e2e

import (
	"fmt"
	"time"

	workv1alpha2 "github.com/karmada-io/api/work/v1alpha2"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/navarch-io/navarch/pkg/sandbox"
)

var _ = Describe("A restart among thousands of settled objects", Label("long"), func() {
	It("delivers a new one within seconds, and writes and moves none of the others", func(ctx SpecContext) {
		const count = 3000
		f := StartFleet(ctx, sandbox.Options{Members: 1, Bare: true})
		member, ns := f.Members[0], f.Namespace(ctx)
		f.Hub.Make(ctx, newPolicy(ns, "all", on(), configMaps))
		var creates errgroup.Group
		creates.SetLimit(8)
		for i := range count {
			creates.Go(func() error { return f.Hub.Create(ctx, newConfigMap(ns, fmt.Sprint("settled-", i), "1")) })
		}
		Expect(creates.Wait()).To(Succeed())
		// applied has the resource version of each binding that reports that it is applied.
		applied := func(g Gomega) map[string]string {
			var list workv1alpha2.ResourceBindingList
			g.Expect(f.Hub.List(ctx, &list, client.InNamespace(ns))).To(Succeed())
			versions := map[string]string{}
			for _, binding := range list.Items {
				if conditions := binding.Status.Conditions; meta.IsStatusConditionTrue(conditions, "FullyApplied") && meta.IsStatusConditionTrue(conditions, "Scheduled") &&
					binding.Status.AggregatedStatus[0].Health == workv1alpha2.ResourceHealthy {
					versions[binding.Name] = binding.ResourceVersion
				}
			}
			return versions
		}
		Eventually(ctx, func(g Gomega) int { return len(applied(g)) }, "15m", "10s").Should(Equal(count))
		before, writes := applied(Default), member.Writes(ctx)["configmaps"]

		f.RestartManager(ctx, nil)
		began := time.Now()
		f.Hub.Make(ctx, newConfigMap(ns, "new", "1"))
		Await[corev1.ConfigMap](ctx, member, ns, "new")
		AddReportEntry("The new object arrived after", time.Since(began))
		Expect(time.Since(began)).To(BeNumerically("<", 15*time.Second))

		Consistently(ctx, func() int { return member.Writes(ctx)["configmaps"] }, "30s", "5s").Should(Equal(writes + 1))
		after := applied(Default)
		for name, version := range before {
			Expect(after[name]).To(Equal(version), name)
		}
	})
})
