package migrate

import (
	"context"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/command"
	"github.com/navarch-io/navarch/pkg/internal/controllertest"
	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/hub/server"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/deliver/permember/apply"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/report/permember/workstatus"
	"github.com/navarch-io/navarch/test/harness"
)

var _ = It("reports what a member refuses and what waits for that, without waiting for the timeout", func(ctx SpecContext) {
	env := controllertest.New(ctx)
	member, ns := env.Member(ctx), env.Namespace
	dependent := harness.NewConfigMap(ns, "dependent", "v")
	dependent.Annotations = map[string]string{v1alpha1.DependsOnAnnotation: "/namespaces/" + ns + "/ServiceAccount/frozen"}
	frozen := &corev1.ServiceAccount{ObjectMeta: harness.Named(ns, "frozen")}
	var toAdopt []*unstructured.Unstructured
	for kind, objects := range map[string][]client.Object{"ConfigMap": {dependent, harness.NewConfigMap(ns, "plain", "v")}, "ServiceAccount": {frozen}} {
		for _, object := range objects {
			object.SetLabels(map[string]string{names.ManagedLabel: "true"})
			env.Hub.Make(ctx, harness.NewWork(member.Name, names.Work(names.Ref{Kind: kind, Namespace: ns, Name: object.GetName()})[0], object))
			member.Make(ctx, object)
			toAdopt = append(toAdopt, &unstructured.Unstructured{Object: map[string]any{
				"apiVersion": "v1", "kind": kind, "metadata": map[string]any{"namespace": ns, "name": object.GetName()},
			}})
		}
	}
	member.Refuse(ctx, ns, "serviceaccounts", "accounts are frozen", func(ctx context.Context) error {
		return member.Update(ctx, frozen, client.DryRunAll)
	}, admissionv1.Update)
	env.RunMember(ctx, apply.Run, workstatus.Run)

	hubServer, err := server.Connect(ctx, env.Hub.Config, server.Hub)
	Expect(err).NotTo(HaveOccurred())
	memberServer, err := server.Connect(ctx, member.Config, server.Member)
	Expect(err).NotTo(HaveOccurred())
	m := &migration{options: options{wait: 30 * time.Second}, hub: hubServer, identity: env.View.Identity}
	Expect(m.release(ctx, &command.Reached{Server: memberServer, Name: member.Name}, toAdopt)).To(HaveExactElements(
		"ConfigMap "+ns+"/dependent: waiting for ServiceAccount "+ns+"/frozen to be applied",
		And(HavePrefix("ServiceAccount "+ns+"/frozen: "), HaveSuffix("accounts are frozen"))))
	Expect(harness.Get[corev1.ConfigMap](ctx, Default, member, ns, "plain").Annotations).To(HaveKey(v1alpha1.HubAnnotation))
})
