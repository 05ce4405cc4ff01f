package e2e

import (
	"path/filepath"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
)

var _ = Describe("Helm against the hub", func() {
	It("installs, upgrades and uninstalls an ordinary chart, and waits for every member", func(ctx SpecContext) {
		ns, home := fleet.Namespace(ctx), GinkgoT().TempDir()
		path := programs.Which(ctx, "helm")
		helm := func(args ...string) *Command {
			env := []string{"KUBECONFIG=" + fleet.Kubeconfig(), "KUBECACHEDIR=" + home, "HELM_CACHE_HOME=" + home, "HELM_CONFIG_HOME=" + home, "HELM_DATA_HOME=" + home}
			return Run(ctx, env, path, append(args, "--kube-context", hub.Name, "-n", ns)...)
		}
		chart := filepath.Join(home, "shop")
		helm("create", chart).OK()
		hub.Make(ctx, newPolicy(ns, "shop", on(m1, m2), deployments, Selector{APIVersion: "v1", Kind: "Service"}, Selector{APIVersion: "v1", Kind: "ServiceAccount"}))
		// Do not wait here, because the spec checks that Helm waits.
		runs := func(image string, replicas int32) {
			GinkgoHelper()
			for _, member := range []*Cluster{m1, m2} {
				d := Get[appsv1.Deployment](ctx, Default, member, ns, "shop")
				Expect(d.Spec.Template.Spec.Containers[0].Image).To(Equal(image), member.Name)
				Expect(d.Status).To(And(HaveField("ObservedGeneration", d.Generation), HaveField("UpdatedReplicas", replicas), HaveField("AvailableReplicas", replicas)), member.Name)
			}
		}

		helm("install", "shop", chart, "--wait", "--timeout=60s", "--set", "replicaCount=2,image.tag=1.27").OK()
		runs("nginx:1.27", 2)
		Await[corev1.Service](ctx, m2, ns, "shop")

		By("upgrading")
		helm("upgrade", "shop", chart, "--wait", "--timeout=60s", "--set", "replicaCount=3,image.tag=1.28").OK()
		runs("nginx:1.28", 3)

		By("upgrading to Pods that never get ready")
		Expect(helm("upgrade", "shop", chart, "--wait", "--timeout=5s", "--reuse-values",
			"--set-json", `podAnnotations={"`+outcome+`":"unready"}`).Fails()).To(ContainSubstring("Deployment/" + ns + "/shop"))

		By("uninstalling")
		helm("uninstall", "shop", "--wait", "--timeout=60s").OK()
		AwaitGone[appsv1.Deployment](ctx, m1, ns, "shop")
		AwaitGone[corev1.Service](ctx, m2, ns, "shop")
	})
})
