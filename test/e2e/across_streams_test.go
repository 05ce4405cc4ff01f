package e2e

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"
	"github.com/onsi/gomega/gexec"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/streaming/pkg/httpstream"
	"k8s.io/streaming/pkg/httpstream/spdy"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// nodeWithKubelet adds to a member a Node whose logs and exec this process serves, as the sandbox's Nodes have neither.
func nodeWithKubelet(ctx context.Context, member *Cluster, name string) {
	GinkgoHelper()
	mux := http.NewServeMux()
	mux.HandleFunc("/containerLogs/{namespace}/{pod}/{container}", func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(w, "%s of %s, tail %s\n", r.PathValue("container"), member.Name, r.FormValue("tailLines"))
		if r.FormValue("follow") == "true" {
			w.(http.Flusher).Flush()
			<-r.Context().Done()
		}
		fmt.Fprint(w, "no newline")
	})
	mux.HandleFunc("/exec/", func(w http.ResponseWriter, r *http.Request) { serveExec(w, r, member.Name) })
	kubelet := httptest.NewTLSServer(mux)
	DeferCleanup(func() {
		kubelet.CloseClientConnections()
		kubelet.Close()
	})
	address := kubelet.Listener.Addr().(*net.TCPAddr)
	member.Make(ctx, &corev1.Node{ObjectMeta: named("", name), Spec: corev1.NodeSpec{Unschedulable: true}, Status: corev1.NodeStatus{
		Addresses:       []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: address.IP.String()}},
		DaemonEndpoints: corev1.NodeDaemonEndpoints{KubeletEndpoint: corev1.DaemonEndpoint{Port: int32(address.Port)}},
	}})
}

// serveExec repeats its command and its input. The command "fail" exits with 3.
func serveExec(w http.ResponseWriter, r *http.Request, member string) {
	if _, err := httpstream.Handshake(r, w, []string{"v4.channel.k8s.io"}); err != nil {
		return
	}
	opened := make(chan httpstream.Stream, 4)
	connection := spdy.NewResponseUpgrader().UpgradeResponse(w, r, func(stream httpstream.Stream, replied <-chan struct{}) error {
		go func() { <-replied; opened <- stream }()
		return nil
	})
	if connection == nil {
		return
	}
	defer connection.Close()
	streams := map[string]httpstream.Stream{}
	for len(streams) < 3+len(r.URL.Query()["input"]) {
		stream := <-opened
		streams[stream.Headers().Get(corev1.StreamType)] = stream
	}
	command, status := r.URL.Query()["command"], `{"status":"Success"}`
	fmt.Fprintf(streams["stdout"], "%s ran %q\n", member, command)
	if in := streams["stdin"]; in != nil {
		_, _ = io.Copy(streams["stdout"], in)
	}
	if command[0] == "fail" {
		fmt.Fprintln(streams["stderr"], "it broke")
		status = `{"status":"Failure","reason":"NonZeroExitCode","details":{"causes":[{"reason":"ExitCode","message":"3"}]}}`
	}
	fmt.Fprint(streams["error"], status)
	for _, stream := range streams {
		_ = stream.Close()
	}
	<-connection.CloseChan()
}

var _ = Describe("Containers across the fleet", func() {
	It("have their logs shown with prefixes, and commands run in them", func(ctx SpecContext) {
		ns := fleet.Namespace(ctx)
		navarch := func(args ...string) *Command { return fleet.Navarch(ctx, append([]string{"-n", ns}, args...)...) }
		var alone string
		for member, replicas := range map[*Cluster]int32{m1: 2, m2: 1, m3: 0} {
			web := newDeployment(ns, "web", replicas)
			pod := &web.Spec.Template.Spec
			pod.NodeName, pod.TerminationGracePeriodSeconds = ns, new(int64(0))
			pod.Containers = append(pod.Containers, corev1.Container{Name: "side", Image: "side:1"})
			nodeWithKubelet(ctx, member, ns)
			member.Make(ctx, web)
			DeferCleanup(func(ctx SpecContext) { Expect(member.Delete(ctx, web)).To(Succeed()) })
			var pods corev1.PodList
			Eventually(ctx, func() ([]corev1.Pod, error) {
				err := member.List(ctx, &pods, client.InNamespace(ns))
				return pods.Items, err
			}).Should(HaveLen(int(replicas)))
			if member == m2 {
				alone = pods.Items[0].Name
			}
		}

		By("showing every Pod's log, and not waiting for a member that has none")
		text := navarch("logs", "deploy/web", "--all-pods", "--tail", "7").Within(promptly).OK()
		first, last := MatchRegexp(`^\[member1/web-\S+/main\] main of member1, tail 7$`), MatchRegexp(`^\[member1/web-\S+/main\] no newline$`)
		Expect(tableLines(text)).To(ConsistOf(first, first, last, last, "[member2/"+alone+"/main] main of member2, tail 7", "[member2/"+alone+"/main] no newline"))
		Expect(navarch("logs", alone, "side", "--prefix=false", "--kubeconfig", hubOnlyKubeconfig()).OK()).To(Equal("side of member2, tail \nno newline\n"))
		Expect(navarch("logs", "-l", "app=none").Fails()).To(ContainSubstring("member1, member2, member3: its Pods were not found"))
		Expect(navarch("logs", alone, "--tail", "-5").Fails()).To(HavePrefix("error: --tail must be"))

		By("following several members at once")
		following := navarch("logs", "-l", "app=web", "--follow", "--all-containers").Start()
		Eventually(func() int { return strings.Count(string(following.Out.Contents()), "tail 10\n") }).Should(Equal(6))
		Expect(following).NotTo(gexec.Exit())
		Eventually(following.Interrupt()).Should(gexec.Exit())

		By("running a command in the member that has the Pod, with its input and exit code")
		Expect(navarch("exec", "-i", alone, "--kubeconfig", hubOnlyKubeconfig(), "--", "cat", "a b").Stdin("typed").OK()).To(Equal("member2 ran [\"cat\" \"a b\"]\ntyped"))
		failed := navarch("exec", "deploy/web", "-C", "member1", "-c", "side", "--", "fail").Finish()
		Expect(failed).To(gexec.Exit(3))
		Expect(failed.Err).To(gbytes.Say("it broke"))

		By("running in several members only when they are named")
		Expect(navarch("exec", "deploy/web", "--", "date").Fails()).To(ContainSubstring("deploy/web is in member1, member2: choose"))
		Expect(tableLines(navarch("exec", "deploy/web", "-C", "member1,member2", "--", "date").OK())).To(ConsistOf(`[member1] member1 ran ["date"]`, `[member2] member2 ran ["date"]`))
		Expect(navarch("exec", "deploy/web", "-C", "member2,member3", "--", "date").Fails()).To(ContainSubstring("it failed in member3"))
		Expect(navarch("exec", "-i", "deploy/web", "-C", "member1,member2", "--", "cat").Fails()).To(ContainSubstring("need one member"))
	})
})
