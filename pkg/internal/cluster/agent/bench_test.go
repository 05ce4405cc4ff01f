package agent

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"testing"
	"time"

	"github.com/go-logr/logr"
	policyv1alpha1 "github.com/karmada-io/api/policy/v1alpha1"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/navarch-io/navarch/pkg/internal/hub/server"
	"github.com/navarch-io/navarch/pkg/sandbox"
)

// BenchmarkIdleAgent watches for a minute the resident memory of an agent with default flags, three Nodes and 20 delivered Deployments.
func BenchmarkIdleAgent(b *testing.B) {
	const deployments, limitMiB = 20, 60
	g, ctx, dir, program := NewWithT(b), b.Context(), b.TempDir(), filepath.Join(b.TempDir(), "navarch-manager")
	log.SetLogger(logr.Discard())
	build := exec.CommandContext(ctx, "go", "build", "-ldflags=-s -w", "-o", program, "../../../../cmd/navarch-manager")
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	out, err := build.CombinedOutput()
	g.Expect(err).NotTo(HaveOccurred(), string(out))
	b.Setenv("GOGC", "")
	box, err := sandbox.Up(ctx, sandbox.Options{Dir: dir, Members: 1, Pull: []string{"member1"}, Manager: []string{program}})
	g.Expect(err).NotTo(HaveOccurred())
	defer func() { g.Expect(box.Down(context.WithoutCancel(ctx))).To(Succeed()) }()
	config, err := box.Config("hub")
	g.Expect(err).NotTo(HaveOccurred())
	hub, err := server.Connect(ctx, config, server.Hub)
	g.Expect(err).NotTo(HaveOccurred())

	g.Expect(hub.Create(ctx, &policyv1alpha1.PropagationPolicy{
		ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: "all"},
		Spec:       policyv1alpha1.PropagationSpec{ResourceSelectors: []policyv1alpha1.ResourceSelector{{APIVersion: "apps/v1", Kind: "Deployment"}}},
	})).To(Succeed())
	for i := range deployments {
		pods := metav1.ObjectMeta{Labels: map[string]string{"app": fmt.Sprint("app", i)}}
		g.Expect(hub.Create(ctx, &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: pods.Labels["app"]}, Spec: appsv1.DeploymentSpec{
			Selector: &metav1.LabelSelector{MatchLabels: pods.Labels},
			Template: corev1.PodTemplateSpec{ObjectMeta: pods, Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "main", Image: "app:1"}}}},
		}})).To(Succeed())
	}
	g.Eventually(func() ([]appsv1.Deployment, error) {
		var list appsv1.DeploymentList
		err := hub.List(ctx, &list, client.InNamespace(metav1.NamespaceDefault))
		return list.Items, err
	}, 3*time.Minute, time.Second).Should(HaveEach(HaveField("Status.ReadyReplicas", BeEquivalentTo(1))))

	pid, err := os.ReadFile(filepath.Join(dir, sandbox.Agent("member1"), "navarch-agent.pid"))
	g.Expect(err).NotTo(HaveOccurred())
	peaks := map[string]float64{}
	for b.Loop() {
		g.Consistently(func(g Gomega) {
			status, err := os.ReadFile(filepath.Join("/proc", string(pid), "status"))
			g.Expect(err).NotTo(HaveOccurred())
			for _, line := range regexp.MustCompile(`(VmRSS|RssAnon):\s+(\d+) kB`).FindAllStringSubmatch(string(status), -1) {
				size, _ := strconv.ParseFloat(line[2], 64)
				peaks[line[1]] = max(peaks[line[1]], size/1024)
			}
		}, time.Minute, time.Second).Should(Succeed())
	}
	b.ReportMetric(peaks["VmRSS"], "MiB-resident")
	b.ReportMetric(peaks["RssAnon"], "MiB-anonymous")
	g.Expect(peaks).To(HaveKeyWithValue("VmRSS", BeNumerically("<", limitMiB)))
}
