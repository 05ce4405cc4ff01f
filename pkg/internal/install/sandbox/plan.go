package sandbox

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"slices"
	"strconv"

	"github.com/navarch-io/navarch/pkg/internal/install"
	"github.com/navarch-io/navarch/pkg/internal/install/sandbox/binaries"
)

const (
	loopback = "127.0.0.1"
	// simulatedAnnotation marks the Nodes that kwok keeps alive.
	simulatedAnnotation = "kwok.x-k8s.io/node"
	// hubControllers are all that a hub needs. None of them runs a workload.
	hubControllers = "namespace,garbagecollector,serviceaccount-token,clusterrole-aggregation,ttl-after-finished," +
		"bootstrapsigner,tokencleaner,csrsigning,csrapproving,csrcleaner"
	// hubPluginsOff includes the webhooks, because their configurations are templates too.
	hubPluginsOff = install.PluginsOff + ",MutatingAdmissionWebhook,ValidatingAdmissionWebhook"
)

// planner decides each part's programs, flags and ports. It writes nothing in the sandbox's folder.
type planner struct {
	*Sandbox
	// commands holds how each program is run.
	commands map[string][]string
	ports    []string
}

func (s *Sandbox) plan(ctx context.Context, o Options, ports []string, say func(string)) error {
	finder, err := binaries.NewFinder(o.Kubernetes, say)
	if err != nil {
		return err
	}
	needed := []string{"etcd", "kube-apiserver", "kube-controller-manager"}
	if !s.Bare && s.Members > 0 {
		needed = append(needed, "kube-scheduler", "kwok")
	}
	p := &planner{Sandbox: s, commands: map[string][]string{"navarch-manager": o.Manager, "navarch-agent": o.Manager}, ports: ports}
	for _, name := range needed {
		path, err := finder.Find(ctx, name)
		if err != nil {
			return err
		}
		p.commands[name] = []string{path}
	}

	p.etcd()
	p.cluster(HubPart, install.ServiceRanges, "--disable-admission-plugins="+hubPluginsOff, "--enable-bootstrap-token-auth")
	p.controllerManager(HubPart, "--controllers="+hubControllers,
		"--cluster-signing-cert-file="+s.Path("pki", "ca.crt"), "--cluster-signing-key-file="+s.Path("pki", "ca.key"))
	for i, name := range s.MemberNames() {
		services := fmt.Sprintf("10.%d.0.0/16", 97+i)
		if s.Bare {
			p.cluster(name, services, "--disable-admission-plugins=ServiceAccount")
			continue
		}
		p.cluster(name, services, "--disable-admission-plugins=TaintNodesByCondition")
		p.controllerManager(name)
		p.add("kube-scheduler", "--kubeconfig="+s.Path(name, "kubeconfig"), "--leader-elect=false", "--secure-port=0")
		p.add("kwok", "--kubeconfig="+s.Path(name, "kubeconfig"), "--config="+s.Path(name, "stages.yaml"), "--cidr=10.244.0.1/16",
			"--manage-nodes-with-annotation-selector="+simulatedAnnotation+"=fake", "--node-lease-duration-seconds=40")
	}
	if !s.Empty {
		address := p.address()
		p.Parts = append(p.Parts, Part{Name: managerPart, URL: "http://" + address})
		p.add("navarch-manager", "--kubeconfig="+s.Path(HubPart, "kubeconfig"), "--metrics-bind-address="+address, "--health-probe-bind-address=0")
	}
	// An agent is a local process, because the sandbox's Nodes cannot run Pods.
	for _, name := range s.Pull {
		p.Parts = append(p.Parts, Part{Name: Agent(name)})
		p.add("navarch-agent", "agent", "--cluster-name="+name, "--hub-kubeconfig="+s.agentKubeconfig(name, HubPart),
			"--kubeconfig="+s.agentKubeconfig(name, name), "--metrics-bind-address=0", "--health-probe-bind-address=0")
	}
	return nil
}

// etcd serves every API server, each under its own prefix. It requires client certificates, because any local user can reach loopback.
func (p *planner) etcd() {
	clients, peers := "https://"+p.address(), "https://"+p.address()
	p.Parts = append(p.Parts, Part{Name: etcdPart, URL: clients})
	args := []string{
		"--data-dir=" + p.Path(etcdPart, "data"), "--unsafe-no-fsync", "--log-level=warn",
		"--listen-client-urls=" + clients, "--advertise-client-urls=" + clients,
		"--listen-peer-urls=" + peers, "--initial-advertise-peer-urls=" + peers, "--initial-cluster=default=" + peers,
	}
	for _, flag := range []string{"--", "--peer-"} {
		args = append(args, flag+"client-cert-auth", flag+"trusted-ca-file="+p.Path("pki", "ca.crt"),
			flag+"cert-file="+p.Path("pki", "server.crt"), flag+"key-file="+p.Path("pki", "server.key"))
	}
	p.add("etcd", args...)
}

func (p *planner) cluster(name, serviceRanges string, flags ...string) {
	address, etcd := p.address(), p.Parts[0].URL
	_, port, _ := net.SplitHostPort(address)
	ca, cert, key := p.Path("pki", "ca.crt"), p.Path("pki", "server.crt"), p.Path("pki", "server.key")
	p.Parts = append(p.Parts, Part{Name: name, URL: "https://" + address})
	p.add("kube-apiserver", append(flags,
		"--bind-address="+loopback, "--secure-port="+port, "--advertise-address="+loopback, "--endpoint-reconciler-type=none",
		"--etcd-servers="+etcd, "--etcd-prefix=/"+name, "--etcd-cafile="+ca, "--etcd-certfile="+cert, "--etcd-keyfile="+key,
		"--tls-cert-file="+cert, "--tls-private-key-file="+key, "--client-ca-file="+ca, "--authorization-mode=RBAC",
		"--service-account-issuer=https://kubernetes.default.svc", "--service-account-key-file="+p.Path(name, "sa.key"),
		"--service-account-signing-key-file="+p.Path(name, "sa.key"), "--allow-privileged",
		"--service-cluster-ip-range="+serviceRanges)...)
}

func (p *planner) controllerManager(name string, flags ...string) {
	p.add("kube-controller-manager", append(flags,
		"--kubeconfig="+p.Path(name, "kubeconfig"), "--leader-elect=false", "--secure-port=0",
		"--root-ca-file="+p.Path("pki", "ca.crt"), "--service-account-private-key-file="+p.Path(name, "sa.key"),
		"--flex-volume-plugin-dir="+p.Path(name, "volume-plugins"),
		// At the default of 20 a second, the garbage collector would set the pace of deletions.
		"--kube-api-qps=1000", "--kube-api-burst=1000")...)
}

// add gives the latest part another process.
func (p *planner) add(program string, args ...string) {
	part := &p.Parts[len(p.Parts)-1]
	next := Process{Name: program, Dir: p.Path(part.Name), Command: slices.Concat(p.commands[program], args)}
	if program == "kwok" {
		next.Env = []string{"KWOK_WORKDIR=" + next.Dir}
	}
	part.Processes = append(part.Processes, next)
}

func (p *planner) address() string {
	port := p.ports[0]
	p.ports = p.ports[1:]
	return net.JoinHostPort(loopback, port)
}

// Ports come from below the range that the kernel gives to outgoing connections,
// so that none of those takes a member's port while it is stopped.
const (
	lowestPort = 20000
	blockSize  = maxMembers + 10
	blocks     = 300
)

// reservePorts finds a block of free ports, and listens on its first port until release is called. By then the sandbox listens on the
// others, so sandboxes that start at the same time never choose the same block.
func reservePorts(ctx context.Context) (ports []string, release func(), err error) {
	listen := func(port int) (net.Listener, error) {
		return new(net.ListenConfig).Listen(ctx, "tcp", net.JoinHostPort(loopback, strconv.Itoa(port)))
	}
	for _, block := range rand.Perm(blocks) {
		first := lowestPort + block*blockSize
		guard, err := listen(first)
		if err != nil {
			continue
		}
		release, ports = func() { _ = guard.Close() }, nil
		for port := first + 1; port < first+blockSize; port++ {
			if probe, err := listen(port); err == nil && probe.Close() == nil {
				ports = append(ports, strconv.Itoa(port))
			}
		}
		if len(ports) == blockSize-1 {
			return ports, release, nil
		}
		release()
	}
	return nil, nil, errors.New("too few loopback ports from 20000 to 31999 are free")
}
