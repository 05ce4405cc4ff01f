package apply_test

import (
	"context"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	"github.com/navarch-io/navarch/test/harness"
)

var _ = Describe("The member's part: a node port that the hub allocated", func() {
	BeforeEach(startWithWorks)

	const balancer = `type: LoadBalancer, externalTrafficPolicy: Local, `
	portsIn := func(ctx context.Context, cluster *harness.Cluster) []int32 {
		spec := harness.Get[corev1.Service](ctx, Default, cluster, ns, "web").Spec
		ports := []int32{spec.HealthCheckNodePort}
		for _, port := range spec.Ports {
			ports = append(ports, port.NodePort)
		}
		return ports
	}

	DescribeTable("is the same in the member, through edits", func(ctx SpecContext, tool string) {
		t := author(ctx, tool, "v1", "Service", "web", `ports: [{name: a, port: 80}]`)
		t.write(ctx, balancer+`ports: [{name: a, port: 80}]`)
		t.await(ctx, `{type: LoadBalancer}`)
		Expect(portsIn(ctx, member)).To(And(Equal(portsIn(ctx, env.Hub)), Not(ContainElement(BeZero()))))

		t.write(ctx, balancer+`ports: [{name: a, port: 80}, {name: b, port: 53, protocol: UDP}]`)
		t.await(ctx, `{ports: [{name: a}, {name: b}]}`)
		t.relabel(ctx, "1")
		Expect(portsIn(ctx, member)).To(Equal(portsIn(ctx, env.Hub)))

		t.write(ctx, `ports: [{name: a, port: 80}]`)
		t.await(ctx, `{type: ClusterIP, ports: [{nodePort: null}]}`)
	}, Entry(nil, byCreate), Entry(nil, byServerSide))

	It("stays when the allocation of new ports is switched off", func(ctx SpecContext) {
		t := author(ctx, byServerSide, "v1", "Service", "web", balancer+`ports: [{name: a, port: 80}]`)
		t.await(ctx, `{type: LoadBalancer}`)
		before := portsIn(ctx, member)
		t.write(ctx, balancer+`allocateLoadBalancerNodePorts: false, ports: [{name: a, port: 80}, {name: b, port: 81}]`)
		t.await(ctx, `{allocateLoadBalancerNodePorts: false}`)
		Expect(portsIn(ctx, member)).To(Equal(append(before, 0)))
	})

	It("gives way to the member's own only where it is taken, and then stays", func(ctx SpecContext) {
		t := &authored{tool: byCreate, head: "apiVersion: v1, kind: Service, metadata: {name: web, namespace: " + ns + "}"}
		t.write(ctx, balancer+`ports: [{name: a, port: 80}, {name: b, port: 81}]`)
		hubs := portsIn(ctx, env.Hub)
		local := &corev1.Service{ObjectMeta: harness.Named(ns, "local"), Spec: corev1.ServiceSpec{
			Type: corev1.ServiceTypeNodePort, Ports: []corev1.ServicePort{{Name: "a", Port: 1, NodePort: hubs[0]}, {Name: "b", Port: 2, NodePort: hubs[2]}},
		}}
		member.Make(ctx, local)
		t.bind(ctx)
		own := portsIn(ctx, member)
		Expect(own).To(HaveExactElements(Not(BeElementOf(int32(0), hubs[0])), hubs[1], Not(BeElementOf(int32(0), hubs[2]))))

		Expect(member.Delete(ctx, local)).To(Succeed())
		t.relabel(ctx, "1")
		Expect(portsIn(ctx, member)).To(Equal(own))
	})
})
