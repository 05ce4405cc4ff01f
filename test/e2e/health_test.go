package e2e

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"errors"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"

	clusterv1alpha1 "github.com/karmada-io/api/cluster/v1alpha1"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gexec"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// clusterSays checks one of a Cluster's conditions.
func clusterSays(kind string, status metav1.ConditionStatus, reason, message string) func(Gomega, *clusterv1alpha1.Cluster) {
	return func(g Gomega, c *clusterv1alpha1.Cluster) {
		g.Expect(c.Status.Conditions).To(haveCondition(kind, status, HaveField("Reason", reason), HaveField("Message", ContainSubstring(message))))
	}
}

var _ = Describe("Membership: a Cluster", func() {
	type cluster = clusterv1alpha1.Cluster
	ready, complete := clusterSays("Ready", "True", "ClusterReady", ""), clusterSays("CompleteAPIEnablements", "True", "Complete", "")
	credential := func(ctx context.Context, g Gomega) *corev1.Secret {
		return Get[corev1.Secret](ctx, g, hub, "karmada-cluster", m3.Name)
	}
	// withManager swaps the fleet's manager for one with more flags.
	withManager := func(ctx context.Context, flags []string, meanwhile func(*gexec.Session)) {
		fleet.RestartManager(ctx, func() {
			session := Run(ctx, nil, programs.Manager, slices.Concat(quickManager,
				[]string{"--kubeconfig", fleet.Kubeconfig(), "--context=hub", "--metrics-bind-address=0", "--health-probe-bind-address=0"}, flags)...).Start()
			defer func() { session.Kill().Wait(promptly) }()
			meanwhile(session)
		})
	}
	deliverEverywhere := func(ctx context.Context) (namespace string, copyIn3 *corev1.ConfigMap) {
		namespace = fleet.Namespace(ctx)
		hub.Make(ctx, newPolicy(namespace, "all", on(), configMaps), newConfigMap(namespace, "old", "1"))
		return namespace, Await[corev1.ConfigMap](ctx, m3, namespace, "old")
	}

	It("shows its member's version, APIs, Nodes and resources", func(ctx SpecContext) {
		version, err := kubernetes.NewForConfigOrDie(m1.Config).ServerVersionWithContext(ctx)
		Expect(err).NotTo(HaveOccurred())
		c := Await(ctx, hub, "", m1.Name, ready, complete, func(g Gomega, c *cluster) {
			g.Expect(c.Status.NodeSummary).To(Equal(&clusterv1alpha1.NodeSummary{TotalNum: 3, ReadyNum: 3}))
		})
		Expect(c.Finalizers).To(ConsistOf("karmada.io/cluster-controller"))
		Expect(Get[corev1.Namespace](ctx, Default, hub, "", "karmada-es-member1").Labels).To(HaveKeyWithValue("karmada.io/system", "true"))
		Expect(c.Status.KubernetesVersion).To(Equal(version.GitVersion))
		Expect(c.Status.APIEnablements).To(ContainElement(clusterv1alpha1.APIEnablement{
			GroupVersion: "batch/v1", Resources: []clusterv1alpha1.APIResource{{Name: "cronjobs", Kind: "CronJob"}, {Name: "jobs", Kind: "Job"}},
		}))
		Expect(c.Status.ResourceSummary.Allocatable.Cpu().String()).To(Equal("24"))
		Expect(c.Status.ResourceSummary.Allocatable.Memory().String()).To(Equal("96Gi"))
		Expect(c.Status.ResourceSummary.AllocatableModelings).To(HaveLen(9))

		var lowest []string
		for _, model := range c.Spec.ResourceModels {
			lowest = append(lowest, model.Ranges[0].Min.String()+"/"+model.Ranges[1].Min.String())
		}
		Expect(lowest).To(HaveExactElements("0/0", "1/4Gi", "2/16Gi", "4/32Gi", "8/64Gi", "16/128Gi", "32/256Gi", "64/512Gi", "128/1Ti"))

		Expect(strings.Fields(hub.Kubectl(ctx, "get", "cluster", m1.Name).OK())).To(
			HaveExactElements("NAME", "VERSION", "MODE", "READY", "AGE", m1.Name, version.GitVersion, "Push", "True", Not(BeEmpty())))
		Expect(hub.Kubectl(ctx, "get", "clusters", "-o", "wide").OK()).To(MatchRegexp(`AGE +ZONES +REGION +PROVIDER +API-ENDPOINT +PROXY-URL\n`))

		By("counting a Pod that runs and one that fits nowhere")
		namespace := fleet.Namespace(ctx)
		Await[corev1.ServiceAccount](ctx, m1, namespace, "default")
		for name, amount := range map[string]string{"fits": "1", "waits": "1000"} {
			pod := &corev1.Pod{ObjectMeta: named(namespace, name), Spec: podTemplate(name).Spec}
			pod.Spec.Containers[0].Resources.Requests = corev1.ResourceList{corev1.ResourceCPU: resource.MustParse(amount)}
			m1.Make(ctx, pod)
			DeferCleanup(func(ctx SpecContext) { Expect(m1.Delete(ctx, pod, client.GracePeriodSeconds(0))).To(Succeed()) })
		}
		Await(ctx, hub, "", m1.Name, func(g Gomega, c *cluster) {
			g.Expect(c.Status.ResourceSummary.Allocated.Cpu().Value()).To(BeNumerically(">=", 1))
			g.Expect(c.Status.ResourceSummary.Allocating.Cpu().Value()).To(BeNumerically(">=", 1000))
		})
	})

	It("is tainted while its member is down, and keeps what was known and what others wrote", func(ctx SpecContext) {
		c := &cluster{ObjectMeta: named("", m3.Name)}
		hub.Merge(ctx, c, `{"spec":{"taints":[{"key":"maintenance","effect":"NoExecute"}]}}`)
		DeferCleanup(func(ctx SpecContext) { hub.Merge(ctx, c, `{"spec":{"taints":null}}`) })
		before := Await(ctx, hub, "", m3.Name, func(g Gomega, c *cluster) {
			g.Expect(c.Spec.Taints).To(ConsistOf(HaveField("TimeAdded", Not(BeNil()))))
		})

		restore := fleet.Cut(m3, Refusing)
		fleet.AwaitReady(ctx, m3, false)
		down := Await(ctx, hub, "", m3.Name, clusterSays("Ready", "False", "ClusterNotReachable", "cannot reach https://"+m3.Link.Address))
		Expect(down.Spec.Taints).To(ConsistOf(before.Spec.Taints[0], And(
			HaveField("Key", "cluster.karmada.io/not-ready"), HaveField("Effect", corev1.TaintEffectNoSchedule), HaveField("TimeAdded", Not(BeNil())))))
		Expect(down.Status.KubernetesVersion).To(Equal(before.Status.KubernetesVersion))
		Expect(down.Status.APIEnablements).NotTo(BeEmpty())
		Expect(down.Status.NodeSummary).To(Equal(before.Status.NodeSummary))

		restore(ctx)
		Expect(Get[cluster](ctx, Default, hub, "", m3.Name).Spec.Taints).To(Equal(before.Spec.Taints))
	})

	It("stays ready, with its last known APIs and its objects, while discovery fails", Label("skew"), func(ctx SpecContext) {
		namespace, delivered := deliverEverywhere(ctx)
		keepsAll := func(g Gomega) {
			c := Get[cluster](ctx, g, hub, "", m3.Name)
			ready(g, c)
			g.Expect(c.Status.APIEnablements).To(ContainElements(HaveField("GroupVersion", "v1"), HaveField("GroupVersion", "apps/v1")))
			g.Expect(Get[corev1.ConfigMap](ctx, g, m3, namespace, "old")).To(Equal(delivered))
			g.Expect(shares(Get[Binding](ctx, g, hub, namespace, "old-configmap"))).To(HaveLen(3))
		}

		By("registering an API whose Service does not exist")
		broken := &unstructured.Unstructured{Object: map[string]any{
			"apiVersion": "apiregistration.k8s.io/v1", "kind": "APIService", "metadata": map[string]any{"name": "v1.broken.example"},
			"spec": map[string]any{
				"group": "broken.example", "version": "v1", "groupPriorityMinimum": int64(100), "versionPriority": int64(100),
				"service": map[string]any{"namespace": namespace, "name": "absent"},
			},
		}}
		m3.Make(ctx, broken)
		Await(ctx, hub, "", m3.Name, clusterSays("CompleteAPIEnablements", "False", "Partial", "broken.example/v1"))
		Consistently(ctx, keepsAll).Should(Succeed())
		Expect(m3.Delete(ctx, broken)).To(Succeed())
		Await(ctx, hub, "", m3.Name, complete)

		By("forbidding discovery, also to a manager that has never seen it work")
		role := Get[rbacv1.ClusterRole](ctx, Default, m3, "", "navarch:karmada-cluster:member3")
		everyone := Get[rbacv1.ClusterRoleBinding](ctx, Default, m3, "", "system:discovery")
		DeferCleanup(func(ctx SpecContext) {
			role.ResourceVersion, everyone.ResourceVersion = "", ""
			Expect(m3.Update(ctx, role)).To(Succeed())
			Expect(m3.Update(ctx, everyone)).To(Succeed())
			Await(ctx, hub, "", m3.Name, complete)
		})
		m3.Merge(ctx, role.DeepCopy(), `{"rules":[{"apiGroups":["*"],"resources":["*"],"verbs":["*"]}]}`)
		m3.Merge(ctx, everyone.DeepCopy(), `{"subjects":null}`)
		Await(ctx, hub, "", m3.Name, clusterSays("CompleteAPIEnablements", "False", "Partial", "the last known list is kept"))
		fleet.RestartManager(ctx, nil)
		hub.Make(ctx, newConfigMap(namespace, "new", "1"))
		Await[corev1.ConfigMap](ctx, m1, namespace, "new")
		Consistently(ctx, keepsAll).Should(Succeed())
	})

	It("whose member hangs holds up neither the manager's start nor the other members", func(ctx SpecContext) {
		namespace, delivered := deliverEverywhere(ctx)
		listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
		Expect(err).NotTo(HaveOccurred())
		probes := listener.Addr().String()
		Expect(listener.Close()).To(Succeed())

		restore := fleet.Cut(m3, Hanging)
		withManager(ctx, []string{"--health-probe-bind-address=" + probes}, func(manager *gexec.Session) {
			Eventually(ctx, func(g Gomega) {
				request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+probes+"/readyz", nil)
				g.Expect(err).NotTo(HaveOccurred())
				answer, err := http.DefaultClient.Do(request)
				g.Expect(err).NotTo(HaveOccurred())
				defer answer.Body.Close()
				g.Expect(answer.StatusCode).To(Equal(http.StatusOK))
			}).Should(Succeed())
			hub.Make(ctx, newConfigMap(namespace, "new", "1"))
			Eventually(ctx, func(g Gomega) {
				Get[corev1.ConfigMap](ctx, g, m1, namespace, "new")
				Get[corev1.ConfigMap](ctx, g, m2, namespace, "new")
			}).WithTimeout(beforeAnyTimeout).Should(Succeed())
			Expect(worksOf(ctx, Default, Get[Binding](ctx, Default, hub, namespace, "old-configmap"))).To(And(HaveLen(3), HaveEach(HaveField("DeletionTimestamp", BeNil()))))
			Eventually(manager.Terminate()).Should(gexec.Exit(0))
		})

		restore(ctx)
		Await[corev1.ConfigMap](ctx, m3, namespace, "new")
		Expect(Get[corev1.ConfigMap](ctx, Default, m3, namespace, "old")).To(Equal(delivered))
	})

	It("is found out on time when its member fails in the middle of listing its APIs", func(ctx SpecContext) {
		proxy := proxyTo(rest.AnonymousClientConfig(m3.Config))
		var failed atomic.Bool
		front := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			switch {
			case r.URL.Path == "/version":
				failed.Store(true)
				<-r.Context().Done()
			case failed.Load():
				w.WriteHeader(http.StatusServiceUnavailable)
			default:
				proxy.ServeHTTP(w, r)
			}
		}))
		front.Config.ErrorLog = proxy.ErrorLog
		front.StartTLS()
		secret := credential(ctx, Default)
		theirs := string(secret.Data["caBundle"])
		DeferCleanup(func(ctx SpecContext) {
			hub.Merge(ctx, secret, `{"stringData":{"caBundle":%q}}`, theirs)
			fleet.UseLink(ctx, m3)
			front.CloseClientConnections()
			front.Close()
		})
		hub.Merge(ctx, secret, `{"stringData":{"caBundle":%q}}`, theirs+string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: front.Certificate().Raw})))
		hub.Merge(ctx, &cluster{ObjectMeta: named("", m3.Name)}, `{"spec":{"apiEndpoint":%q}}`, front.URL)

		Eventually(ctx, failed.Load).Should(BeTrue())
		Eventually(ctx, func(g Gomega) {
			clusterSays("Ready", "False", "ClusterNotReady", "503")(g, Get[cluster](ctx, g, hub, "", m3.Name))
		}).WithTimeout(beforeAnyTimeout).Should(Succeed())
	})

	It("says what is wrong with its credential, and follows the Secret with no restart", func(ctx SpecContext) {
		namespace, _ := deliverEverywhere(ctx)
		secret := credential(ctx, Default)
		rejoin := func(ctx context.Context) {
			Expect(fleet.Navarch(ctx, "join", m3.Name, "--cluster-context", m3.Name, "--wait=45s").OK()).To(Equal("cluster(member3) is joined successfully\n"))
			fleet.UseLink(ctx, m3)
		}
		DeferCleanup(func(ctx SpecContext) { rejoin(ctx) })

		hub.Merge(ctx, secret, `{"stringData":{"token":"not-a-token"}}`)
		Await(ctx, hub, "", m3.Name, clusterSays("Ready", "False", "ClusterNotReady", "rejects the hub's token; run `navarch join` again"))
		Expect(hub.Delete(ctx, secret)).To(Succeed())
		Await(ctx, hub, "", m3.Name, clusterSays("Ready", "False", "StatusCollectionFailed", "the Secret karmada-cluster/member3 does not exist"))
		rejoin(ctx)

		By("revoking the token in the member")
		account := hubAccount(ctx, m3)
		Expect(m3.Delete(ctx, &corev1.ServiceAccount{ObjectMeta: named("karmada-cluster", account)})).To(Succeed())
		Await(ctx, hub, "", m3.Name, clusterSays("Ready", "False", "ClusterNotReady", "authentication failed"))
		Expect(fleet.Navarch(ctx, "unjoin", m3.Name, "--dry-run").Within(promptly).Fails()).To(ContainSubstring("authentication failed"))

		By("replacing it by hand")
		m3.Make(ctx, &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{
			Namespace: "karmada-cluster", Name: account, Labels: map[string]string{"karmada.io/system": "true"},
			Annotations: Get[rbacv1.ClusterRole](ctx, Default, m3, "", "navarch:karmada-cluster:member3").Annotations,
		}})
		token := issueToken(ctx, m3, "karmada-cluster", account)
		hub.Merge(ctx, secret, `{"stringData":{"token":%q}}`, token+"\n")
		fleet.AwaitReady(ctx, m3, true)
		hub.Make(ctx, newConfigMap(namespace, "new", "1"))
		Await[corev1.ConfigMap](ctx, m3, namespace, "new")
		Expect(fleet.ManagerLog()).NotTo(Or(ContainSubstring(token), ContainSubstring("not-a-token")))
	})

	It("has its token renewed for 90 days, unless that is another account's", func(ctx SpecContext) {
		namespace, _ := deliverEverywhere(ctx)
		short := issueToken(ctx, m3, "karmada-cluster", hubAccount(ctx, m3)) + "\n"
		hub.Merge(ctx, credential(ctx, Default), `{"stringData":{"token":%q}}`, short)

		theirs := Get[corev1.Secret](ctx, Default, hub, "karmada-cluster", m2.Name)
		DeferCleanup(func(ctx SpecContext) {
			hub.Merge(ctx, theirs, `{"stringData":{"token":%q}}`, theirs.Data["token"])
			fleet.AwaitReady(ctx, m2, true)
		})
		m2.Make(ctx, &corev1.ServiceAccount{ObjectMeta: named(namespace, "supplied")}, &rbacv1.ClusterRoleBinding{
			ObjectMeta: named("", namespace), RoleRef: rbacv1.RoleRef{Kind: "ClusterRole", Name: "cluster-admin"},
			Subjects: []rbacv1.Subject{{Kind: "ServiceAccount", Namespace: namespace, Name: "supplied"}},
		})
		supplied := issueToken(ctx, m2, namespace, "supplied")
		hub.Merge(ctx, theirs.DeepCopy(), `{"stringData":{"token":%q}}`, supplied)

		withManager(ctx, []string{"--renew-tokens-after=2s"}, func(manager *gexec.Session) {
			token := short
			for range 2 {
				Eventually(ctx, func(g Gomega) bool { return string(credential(ctx, g).Data["token"]) != token }).Should(BeTrue())
				token = string(credential(ctx, Default).Data["token"])
			}
			var claims struct{ Iat, Exp int64 }
			payload, err := base64.RawURLEncoding.DecodeString(strings.Split(token, ".")[1])
			Expect(errors.Join(err, json.Unmarshal(payload, &claims))).To(Succeed())
			Expect(claims.Exp - claims.Iat).To(BeEquivalentTo(90 * 24 * 60 * 60))
			Expect(Get[corev1.Secret](ctx, Default, hub, "karmada-cluster", m2.Name).Data).To(HaveKeyWithValue("token", []byte(supplied)))

			hub.Make(ctx, newConfigMap(namespace, "new", "1"))
			Await[corev1.ConfigMap](ctx, m3, namespace, "new")
			ready(Default, Get[cluster](ctx, Default, hub, "", m3.Name))
			Expect(string(manager.Err.Contents())).NotTo(ContainSubstring(token))
		})
	})
})
