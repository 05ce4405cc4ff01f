package chart

import (
	"bytes"
	"context"
	"errors"
	"os/exec"
	"testing"

	"github.com/go-logr/logr"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/navarch-io/navarch/pkg/internal/hub/server"
	"github.com/navarch-io/navarch/pkg/internal/install/sandbox/binaries"
	"github.com/navarch-io/navarch/pkg/internal/kube/manifest"
	"github.com/navarch-io/navarch/pkg/sandbox"
)

const chart = "../../../../charts/navarch"

var (
	helm string
	// host runs no Pods. test/chart has one that does.
	host *server.Server
)

func TestHosting(t *testing.T) {
	RegisterFailHandler(Fail)
	log.SetLogger(logr.Discard())
	RunSpecs(t, "Hosting")
}

var _ = BeforeSuite(func(ctx SpecContext) {
	finder, err := binaries.NewFinder(binaries.KubernetesVersion, func(step string) { By(step) })
	Expect(err).NotTo(HaveOccurred())
	helm, err = finder.Find(ctx, "helm")
	Expect(err).NotTo(HaveOccurred())
	box, err := sandbox.Up(ctx, sandbox.Options{Dir: GinkgoT().TempDir(), Empty: true})
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(func(ctx SpecContext) { Expect(box.Down(ctx)).To(Succeed()) })
	config, err := box.Config("hub")
	Expect(err).NotTo(HaveOccurred())
	host, err = server.Connect(ctx, config, server.Hub)
	Expect(err).NotTo(HaveOccurred())
})

// template runs `helm template`. The values are as for --set.
func template(ctx context.Context, namespace string, values ...string) ([]byte, error) {
	command := exec.CommandContext(ctx, helm, "template", "navarch", chart, "--namespace", namespace, "--kubeconfig=/dev/null")
	for _, value := range values {
		command.Args = append(command.Args, "--set", value)
	}
	out, err := command.Output()
	if exit, failed := errors.AsType[*exec.ExitError](err); failed {
		return nil, errors.New(string(exit.Stderr))
	}
	return out, err
}

func render(ctx context.Context, namespace string, values ...string) []*unstructured.Unstructured {
	GinkgoHelper()
	text, err := template(ctx, namespace, values...)
	Expect(err).NotTo(HaveOccurred())
	objects, err := manifest.Read(bytes.NewReader(text))
	Expect(err).NotTo(HaveOccurred())
	return objects
}

func restrictedNamespace(ctx context.Context) string {
	GinkgoHelper()
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{GenerateName: "spec-", Labels: map[string]string{"pod-security.kubernetes.io/enforce": "restricted"}}}
	Expect(host.Create(ctx, namespace)).To(Succeed())
	return namespace.Name
}

func apply(ctx context.Context, objects []*unstructured.Unstructured) {
	GinkgoHelper()
	for _, object := range objects {
		Expect(host.Apply(ctx, client.ApplyConfigurationFromUnstructured(object))).To(Succeed())
	}
}
