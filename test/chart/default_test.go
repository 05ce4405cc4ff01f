//go:build chart

package chart

import (
	"archive/zip"
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"io/fs"
	"net"
	"net/http"
	"os"
	"regexp"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	. "github.com/navarch-io/navarch/test/harness"
)

var _ = Describe("The chart with its defaults", Ordered, Label("default"), func() {
	var r *Release
	BeforeAll(func() { r = NewRelease("default") })

	It("installs on a tainted Node without DNS, and its notes lead to a joined member", func(ctx SpecContext) {
		var notes string
		timed("Install time", func() { notes = r.Helm(ctx, "install").OK() })
		Expect(r.Pods(ctx, "")).To(HaveLen(4))
		AddReportEntry("Restarts", r.Lives(ctx, ""))

		noted := func(pattern string) []string {
			return strings.Fields(regexp.MustCompile(pattern).FindStringSubmatch(notes)[1])
		}
		Eventually(ctx, host.Kubectl(ctx, noted(`kubectl (.*) &`)...).Start()).Should(gbytes.Say("Forwarding"))
		Navarch(ctx, append(noted(`navarch (kubeconfig .*) hub.yaml`), r.Path("hub.yaml"))...).OK()
		r.Hub = connect(r.Path("hub.yaml"))
		r.Join(ctx)
		r.Redial(ctx)
	})

	It("propagates a Deployment, and runs the hub's own controllers", func(ctx SpecContext) {
		r.Propagate(ctx)
		awaitStatusFlow(ctx, r)
		r.Hub.Kubectl(ctx, "create", "namespace", "brief").OK()
		r.Hub.Kubectl(ctx, "delete", "namespace", "brief", "--timeout=2m").OK()
		Expect(r.Hub.Kubectl(ctx, "get", "replicasets,pods", "-A", "-o", "name").OK()).To(BeEmpty())
	})

	It("answers strangers only about its health", func(ctx SpecContext) {
		stranger, err := rest.HTTPClientFor(rest.AnonymousClientConfig(r.Hub.Config))
		Expect(err).NotTo(HaveOccurred())
		for path, status := range map[string]int{"/readyz": 200, "/livez": 200, "/version": 401, "/api": 401, "/metrics": 401} {
			request, err := http.NewRequestWithContext(ctx, http.MethodGet, r.Hub.Config.Host+path, nil)
			Expect(err).NotTo(HaveOccurred())
			response, err := stranger.Do(request)
			Expect(err).NotTo(HaveOccurred())
			Expect(response.Body.Close()).To(Succeed())
			Expect(response.StatusCode).To(Equal(status), path)
		}
		Expect(r.Hub.Kubectl(ctx, "auth", "whoami").OK()).NotTo(ContainSubstring("system:masters"))
	})

	It("lets only kube-apiserver's certificate into etcd, which has its quota", func(ctx SpecContext) {
		files := Get[corev1.Secret](ctx, Default, host, r.Namespace, "navarch-apiserver").Data
		address := net.JoinHostPort(Get[corev1.Service](ctx, Default, host, r.Namespace, "navarch-etcd").Spec.ClusterIP, "2379")
		status := func(cert, key []byte) *Command {
			args := []string{"endpoint", "status", "-w", "json", "--endpoints", "https://" + address, "--cacert", r.Write("etcd-ca", string(files["etcd-ca.crt"]))}
			if cert != nil {
				args = append(args, "--cert", r.Write("cert", string(cert)), "--key", r.Write("key", string(key)))
			}
			return shell.Run(ctx, "etcdctl", args...)
		}
		Expect(status(files["etcd.crt"], files["etcd.key"]).OK()).To(ContainSubstring(`"dbSizeQuota":2147483648`))
		status(nil, nil).Fails()
		status(r.Hub.Config.CertData, r.Hub.Config.KeyData).Fails()
	})

	It("encrypts Secrets, Works and rollouts' revisions at rest", func(ctx SpecContext) {
		staged := fmt.Sprintf(`{"apiVersion": "navarch.io/v1alpha1", "kind": "RolloutPolicy", "metadata": {"namespace": %q, "name": "secrets"},
			"spec": {"resourceSelectors": [{"apiVersion": "v1", "kind": "Secret"}], "stages": [{"name": "all"}]}}`, r.Shop)
		r.Hub.Kubectl(ctx, "apply", "-f", "-").Stdin(staged).OK()
		var revision []string
		Eventually(ctx, func() []string {
			revision = strings.Fields(r.Hub.Kubectl(ctx, "get", "rolloutrevisions", "-A", "-o", "jsonpath={range .items[*]}{.metadata.name} {.metadata.uid} {end}").OK())
			return revision
		}).ShouldNot(BeEmpty())
		r.Navarch(ctx, "backup", r.Path("first.zip"), "--unencrypted").OK()
		backup, err := zip.OpenReader(r.Path("first.zip"))
		Expect(err).NotTo(HaveOccurred())
		defer backup.Close()
		data, err := fs.ReadFile(backup, "snapshot.db")
		Expect(err).NotTo(HaveOccurred())
		holds := func(text string) bool { return strings.Contains(string(data), text) }
		Expect(holds("web:first")).To(BeTrue(), "what is not encrypted can be found")
		Expect(holds(password)).To(BeFalse())
		Expect(holds(base64.StdEncoding.EncodeToString([]byte(password)))).To(BeFalse())
		// A revision is compressed, which would hide the password even in the clear. Its name is in its key, and its UID only in its value.
		Expect(holds("/rolloutrevisions/navarch-system/" + revision[0])).To(BeTrue())
		Expect(holds(revision[1])).To(BeFalse())
		r.Hub.Kubectl(ctx, "delete", "-f", "-").Stdin(staged).OK()
		Expect(fs.Glob(backup, "keys/*")).To(ContainElements("keys/ca.crt", "keys/ca.key", "keys/encryption.keys"))
	})

	It("takes snapshots by itself, which can be made into backups", func(ctx SpecContext) {
		var listing string
		Eventually(ctx, func() string { listing = r.Navarch(ctx, "backup", "--list").OK(); return listing }).Should(ContainSubstring("navarch-etcd-0/"))
		name := regexp.MustCompile(`navarch-etcd-0/\S+`).FindString(listing)
		Expect(r.Navarch(ctx, "backup", r.Path("scheduled.zip"), "--snapshot", name).OK()).To(ContainSubstring("holds the hub's data as of"))
		Expect(r.Navarch(ctx, "backup", r.Path("none.zip"), "--snapshot", "navarch-etcd-0/none").Fails()).To(ContainSubstring(`no snapshot "none"`))
		Expect(r.Path("none.zip")).NotTo(BeAnExistingFile())
		Expect(r.Metrics(ctx, "etcd", "8082")).To(HaveKeyWithValue("navarch_etcd_snapshot_timestamp_seconds", BeNumerically("~", time.Now().Unix(), 3600)))
	})

	It("stops nothing for a damaged backup, or without a yes", func(ctx SpecContext) {
		whole, err := os.ReadFile(r.Path("first.zip"))
		Expect(err).NotTo(HaveOccurred())
		whole[len(whole)/3] ^= 0xff
		pods := r.Kubectl(ctx, "get", "pods", "-o", "name").OK()
		Expect(r.Navarch(ctx, "restore", r.Write("damaged.zip", string(whole)), "--yes").Fails()).To(ContainSubstring("cannot be restored"))
		Expect(r.Navarch(ctx, "restore", r.Path("first.zip")).Fails()).To(ContainSubstring("nothing was changed"))
		Expect(r.Navarch(ctx, "backup", r.Path("first.zip")).Fails()).To(ContainSubstring("exists"))
		Expect(r.Kubectl(ctx, "get", "pods", "-o", "name").OK()).To(Equal(pods))
	})

	It("goes on after the leading manager is killed", func(ctx SpecContext) { killLeader(ctx, r) })

	It("upgrades", func(ctx SpecContext) { upgrade(ctx, r) })

	It("restores a backup, paused", func(ctx SpecContext) {
		By("giving the hub more data than any buffer on the way holds")
		for i := range 40 {
			filler := make([]byte, 1_000_000)
			Expect(rand.Read(filler)).To(Equal(len(filler)))
			Expect(r.Hub.Create(ctx, &corev1.ConfigMap{
				ObjectMeta: metav1.ObjectMeta{Namespace: r.Shop, Name: fmt.Sprint("filler-", i)}, BinaryData: map[string][]byte{"filler": filler},
			})).To(Succeed())
		}
		restore(ctx, r)
	})

	It("uninstalls and reinstalls with nothing lost", func(ctx SpecContext) {
		reinstall(ctx, r, "secret/navarch-keys", "persistentvolumeclaim/data-navarch-etcd-0", "persistentvolumeclaim/snapshots-navarch-etcd-0")
	})

	It("deletes its data when told to, and the empty hub that follows deletes nothing in members", func(ctx SpecContext) {
		copies, old := r.Copies(ctx), r.Hub
		r.Helm(ctx, "upgrade", "--set", "etcd.keepData=false").OK()
		Await(ctx, host, r.Namespace, "navarch-keys", func(g Gomega, keys *corev1.Secret) { g.Expect(keys.OwnerReferences).NotTo(BeEmpty()) })
		r.Uninstall(ctx)
		Eventually(ctx, r.Left).Should(BeEmpty())

		r.Helm(ctx, "install").OK()
		r.Hub = connect(r.Write("empty.yaml", r.Navarch(ctx, "kubeconfig", "--address", r.URL(ctx)).OK()))
		Expect(r.Hub.Kubectl(ctx, "get", "clusters", "-o", "name").OK()).To(BeEmpty())
		r.Join(ctx)
		r.Hub.Kubectl(ctx, "create", "namespace", r.Shop+"-sign").OK()
		Await[corev1.Namespace](ctx, m1, "", r.Shop+"-sign")
		Await[corev1.Namespace](ctx, m2, "", r.Shop+"-sign")
		Consistently(ctx, r.Copies).Should(Equal(copies))
		r.Hub = old
	})

	It("restores onto that new install from the backup alone, after a first attempt is cut off and a volume lost", func(ctx SpecContext) {
		first := r.Navarch(ctx, "restore", r.Path("hub.zip"), "--yes").Start()
		Eventually(ctx, r.Pods).WithArguments("restore").ShouldNot(BeEmpty())
		first.Kill().Wait()
		r.Kubectl(ctx, "delete", "pod/navarch-etcd-0-restore", "pvc/data-navarch-etcd-0").OK()

		r.Navarch(ctx, "restore", r.Path("hub.zip"), "--yes").OK()
		r.Redial(ctx)
		Expect(Get[corev1.Secret](ctx, Default, r.Hub, r.Shop, "web").Data).To(HaveKeyWithValue("password", []byte(password)))
		awaitStatusFlow(ctx, r)
		r.AwaitImage(ctx, "after-reinstall")
		r.Hub.Navarch(ctx, "resume", "--all", "--yes", "--wait=90s").OK()
		r.AwaitImage(ctx, "backed-up")
		r.Helm(ctx, "upgrade").OK()
	})
})
