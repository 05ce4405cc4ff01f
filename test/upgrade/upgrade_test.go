//go:build upgrade

package upgrade

import (
	"context"
	"fmt"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

// JSONPath templates.
const (
	ready    = "{.status.readyReplicas}"
	running  = "{.spec.template.spec.containers[0].image} {.status.updatedReplicas}/{.status.replicas} {.status.readyReplicas}"
	complete = `{.status.conditions[?(@.type=="Complete")].status}`
	leaving  = "{.spec.gracefulEvictionTasks[*].fromCluster}"
	placed   = "{.spec.clusters[*].name}"
	value    = "{.data.value}"
)

var _ = Describe("A fleet that the last release made", Ordered, func() {
	var fleet *Installation
	var before Copies
	// edited has the names of the objects that the specs have changed on purpose since.
	edited := []string{"probe"}
	changes := func(g Gomega, ctx context.Context) []string { return before.Changes(fleet.Copies(ctx, g), edited...) }

	var probes int
	// unharmed shows that delivery works in every member, and that the work in progress and all copies are as they were.
	unharmed := func(ctx context.Context) {
		GinkgoHelper()
		probes++
		fleet.Kubectl(ctx, hub, "patch", "configmap/probe", "-p", fmt.Sprintf(`{"data": {"value": "%d"}}`, probes))
		for _, member := range members {
			fleet.Await(ctx, member, "ConfigMap", "probe", value, fmt.Sprint(probes))
		}
		Consistently(ctx, changes).Should(BeEmpty())
		fleet.Await(ctx, hub, bindingKind, "moving-deployment", leaving, tainted)
		fleet.Await(ctx, hub, bindingKind, "lazy-deployment", placed, push)
		Expect(fleet.Navarch(ctx, "rollout", "status", "deployment/staged", "-n", namespace, "--watch=false").OK()).To(ContainSubstring("revision 2 waits for approval"))
	}

	BeforeAll(func(ctx SpecContext) {
		fleet = install(ctx, *oldProgram)
		fleet.Kubectl(ctx, push, "apply", "-f", "testdata/volume.yaml")
		fleet.Kubectl(ctx, hub, "apply", "-f", "testdata/policies.yaml", "-f", "testdata/templates.yaml")
		for name, replicas := range map[string]string{"web": "5", "staged": "2", "moving": "1", "lazy": "1", "database": "1", "autoscaled": "4"} {
			fleet.Await(ctx, hub, "Deployment", name, ready, replicas)
		}
		fleet.Await(ctx, hub, "StatefulSet", "cache", ready, "2")
		fleet.Await(ctx, push, "PersistentVolumeClaim", "data", "{.status.phase}", "Bound")
		fleet.Await(ctx, hub, "Job", "finished", complete, "True")
		fleet.Await(ctx, hub, "Job", "indexed", complete, "True")
		fleet.Await(ctx, hub, "Job", "running", "{.status.ready}", "1")

		By("starting a failover, a rollout and a Lazy change, and scaling as an autoscaler would")
		fleet.Navarch(ctx, "taint", tainted, "maintenance:NoExecute").OK()
		fleet.Kubectl(ctx, hub, "set", "image", "deployment/staged", "main=app:2")
		fleet.Kubectl(ctx, hub, "patch", "propagationpolicy/lazy", "--type=merge", "-p", `{"spec": {"placement": {"clusterAffinity": {"clusterNames": ["member2"]}}}}`)
		fleet.Await(ctx, pull, "Deployment", "autoscaled", `{.metadata.labels.resourcetemplate\.karmada\.io/retain-replicas}`, "true")
		fleet.Kubectl(ctx, pull, "scale", "deployment/autoscaled", "--replicas=5")
		fleet.Await(ctx, hub, "Deployment", "autoscaled", "{.spec.replicas} "+ready, "7 7")
		fleet.Await(ctx, push, "Deployment", "staged", running, "app:2 1/1 1")
		fleet.Await(ctx, pull, "Deployment", "moving", running, "app:1 1/1 ")
		Eventually(ctx, func(g Gomega) {
			before = fleet.Copies(ctx, g)
			g.Consistently(ctx, changes).Should(BeEmpty())
		}).Should(Succeed(), "the last release does not settle")
	})
	AfterEach(func() {
		if fleet == nil {
			return
		}
		if CurrentSpecReport().Failed() {
			AddReportEntry("The logs of the manager and the agent", fleet.Log())
		}
		Expect(fleet.Log()).NotTo(ContainSubstring("panic"))
	})

	It("has a sandbox that the new CLI opens", func(ctx SpecContext) {
		parts := fleet.Parts(ctx)
		Expect(parts).To(HaveEach(HaveField("State", "running")))
		fleet.Install(*newProgram)
		fleet.Navarch(ctx, up...).OK()
		Expect(fleet.Parts(ctx)).To(Equal(parts))
	})

	It("is unchanged by the new CRDs and admission rules, under the old manager", func(ctx SpecContext) {
		fleet.Navarch(ctx, "init").OK()
		unharmed(ctx)
	})

	It("is unchanged by the new manager, with the old agent", func(ctx SpecContext) {
		fleet.Restart(ctx, "manager")
		unharmed(ctx)
	})

	It("is unchanged by the new agent", func(ctx SpecContext) {
		fleet.Restart(ctx, agent)
		unharmed(ctx)
	})

	It("completes its rollout", func(ctx SpecContext) {
		fleet.Navarch(ctx, "rollout", "approve", "deployment/staged", "-n", namespace, "--revision=2").OK()
		fleet.Navarch(ctx, "rollout", "status", "deployment/staged", "-n", namespace, "--timeout=2m").OK()
		fleet.Await(ctx, pull, "Deployment", "staged", running, "app:2 1/1 1")
		Expect(before.Changes(fleet.Copies(ctx, Default), edited...)).To(HaveEach(MatchRegexp(`^\w+ staged\S* in `+pull)), "only the last stage may change")
		edited = append(edited, "staged")
	})

	It("ends its failover task once the new copy is ready", func(ctx SpecContext) {
		fleet.Await(ctx, tainted, "Deployment", "moving", ready, "1")
		edited = append(edited, "moving")
		pod := strings.TrimSpace(fleet.Kubectl(ctx, pull, "get", "pods", "-l", "app=moving", "-o", "name"))
		fleet.Kubectl(ctx, pull, "patch", pod, "--subresource=status", "-p", `{"status": {"conditions": [{"type": "Ready", "status": "True"}]}}`)
		fleet.Await(ctx, hub, bindingKind, "moving-deployment", leaving, "")
		fleet.Await(ctx, tainted, "Deployment", "moving", ready, absent)
	})

	It("follows its autoscalers", func(ctx SpecContext) {
		Expect(changes(Default, ctx)).To(BeEmpty())
		edited = append(edited, "autoscaled")
		fleet.Kubectl(ctx, push, "scale", "deployment/autoscaled", "--replicas=3")
		fleet.Await(ctx, hub, "Deployment", "autoscaled", "{.spec.replicas} "+ready, "8 8")
		fleet.Await(ctx, pull, "Deployment", "autoscaled", ready, "5")
	})

	It("keeps its Lazy change pending until the template is edited", func(ctx SpecContext) {
		Expect(changes(Default, ctx)).To(BeEmpty())
		edited = append(edited, "lazy")
		fleet.Kubectl(ctx, hub, "set", "image", "deployment/lazy", "main=app:2")
		fleet.Await(ctx, pull, "Deployment", "lazy", running, "app:2 1/1 1")
		fleet.Await(ctx, push, "Deployment", "lazy", ready, absent)
	})

	It("finishes its running Job, and has run no finished one again", func(ctx SpecContext) {
		Expect(changes(Default, ctx)).To(BeEmpty())
		edited = append(edited, "running-")
		fleet.Kubectl(ctx, pull, "annotate", "pods", "-l", "job-name=running", "sandbox.navarch.io/outcome-")
		for _, job := range []string{"running", "finished", "indexed"} {
			fleet.Await(ctx, hub, "Job", job, complete, "True")
		}
		Expect(changes(Default, ctx)).To(BeEmpty())
	})
})
