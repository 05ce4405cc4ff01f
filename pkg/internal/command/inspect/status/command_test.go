package status_test

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"time"

	clusterv1alpha1 "github.com/karmada-io/api/cluster/v1alpha1"
	policyv1alpha1 "github.com/karmada-io/api/policy/v1alpha1"
	workv1alpha2 "github.com/karmada-io/api/work/v1alpha2"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/spf13/cobra"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/command"
	"github.com/navarch-io/navarch/pkg/internal/command/inspect/diff"
	"github.com/navarch-io/navarch/pkg/internal/command/inspect/doctor"
	"github.com/navarch-io/navarch/pkg/internal/command/inspect/status"
	"github.com/navarch-io/navarch/pkg/internal/controllertest"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/claim"
	"github.com/navarch-io/navarch/test/harness"
)

var _ = Describe("navarch status", func() {
	const well = "Nothing is unhealthy"
	type entry = workv1alpha2.AggregatedStatusItem
	healthy := entry{ClusterName: "east", Applied: true, Health: "Healthy"}
	var env *controllertest.Env
	var ns, kubeconfig string
	var east *clusterv1alpha1.Cluster
	var policy *claim.Policy

	BeforeEach(func(ctx SpecContext) {
		env = controllertest.New(ctx)
		ns, kubeconfig = env.Namespace, filepath.Join(GinkgoT().TempDir(), "kubeconfig")
		config := env.Hub.Config
		Expect(clientcmd.WriteToFile(clientcmdapi.Config{
			Clusters:  map[string]*clientcmdapi.Cluster{"hub": {Server: config.Host, CertificateAuthorityData: config.CAData}},
			AuthInfos: map[string]*clientcmdapi.AuthInfo{"hub": {ClientCertificateData: config.CertData, ClientKeyData: config.KeyData, Token: config.BearerToken}},
			Contexts:  map[string]*clientcmdapi.Context{"hub": {Cluster: "hub", AuthInfo: "hub"}}, CurrentContext: "hub",
		}, kubeconfig)).To(Succeed())
		east = env.AddCluster(ctx, "east", func(c *clusterv1alpha1.Cluster) { c.Spec.SyncMode = clusterv1alpha1.Pull })
		policy = harness.NewPolicy(ns, "web", harness.On("east"), policyv1alpha1.ResourceSelector{APIVersion: "apps/v1", Kind: "Deployment", Name: "web"})
		env.Hub.Make(ctx, policy)
	})

	navarch := func(ctx context.Context, args ...string) (output string, code int) {
		flags, out := command.Flags{ConfigFlags: genericclioptions.NewConfigFlags(true)}, &strings.Builder{}
		root := &cobra.Command{SilenceUsage: true}
		flags.AddFlags(root.PersistentFlags())
		root.AddCommand(status.NewCommand(flags), diff.NewCommand(flags), doctor.NewCommand(flags))
		root.SetOut(out)
		root.SetErr(out)
		root.SetArgs(append(args, "--kubeconfig", kubeconfig))
		err := root.ExecuteContext(ctx)
		if exit, ok := errors.AsType[command.Exit](err); ok {
			code = exit.Code
		} else if err != nil {
			code = 1
		}
		GinkgoWriter.Println(out)
		return out.String(), code
	}
	says := func(ctx context.Context, args ...string) string {
		GinkgoHelper()
		output, code := navarch(ctx, append([]string{"status"}, args...)...)
		Expect(code).To(BeZero(), output)
		return output
	}
	exitCode := func(ctx context.Context, args ...string) int {
		_, code := navarch(ctx, append([]string{"status", "--exit-code"}, args...)...)
		return code
	}
	// deliver stores a template and its binding as the manager would.
	deliver := func(ctx context.Context, template client.Object, entries ...entry) *workv1alpha2.ResourceBinding {
		claim.MarkFor(policy).Stamp(template)
		env.Hub.Make(ctx, template)
		shares := map[string]int32{}
		for _, e := range entries {
			shares[e.ClusterName] = 0
		}
		binding := harness.NewBinding(template, shares)
		binding.Annotations = map[string]string{v1alpha1.TemplateHashAnnotation: "1"}
		claim.MarkFor(policy).Stamp(binding)
		env.Hub.Make(ctx, binding)
		binding.Status.AggregatedStatus = entries
		binding.Status.Conditions = []metav1.Condition{{Type: workv1alpha2.Scheduled, Status: metav1.ConditionTrue, Reason: "Success", LastTransitionTime: metav1.Now()}}
		Expect(env.Hub.Status().Update(ctx, binding)).To(Succeed())
		return binding
	}

	It("gives a member that is down once, with the number of its objects and the next step", func(ctx SpecContext) {
		env.Hub.MergeStatus(ctx, east, `{"status":{"conditions":[{"type":"Ready","status":"False","reason":"ClusterNotReachable","message":"refused","lastTransitionTime":"2020-01-01T00:00:00Z"}]}}`)
		for i := range 30 {
			deliver(ctx, harness.NewConfigMap(ns, fmt.Sprint("c", i), "v"), entry{ClusterName: "east", Health: "Unknown", AppliedMessage: "the member is not ready"})
		}
		output := says(ctx)
		Expect(output).To(MatchRegexp(`Cluster east +east +ClusterNotReachable: refused\n +Affects 30 objects: .* and 27 more\n +Next: run .navarch doctor.`))
		Expect(strings.Count(output, "\n")).To(BeNumerically("<", 12))
		Expect(strings.Count(says(ctx, "-o", "json"), `"the member is not ready"`)).To(Equal(30), "scripts still get every problem")
	})

	It("gives one cause once, though each message names its own object", func(ctx SpecContext) {
		env.AddCluster(ctx, "west")
		for _, name := range []string{"a", "ab", "quota"} {
			message := fmt.Sprintf(`ConfigMap %s/%s: configmaps %[2]q is forbidden: exceeded quota`, ns, name)
			deliver(ctx, harness.NewConfigMap(ns, name, "v"), entry{ClusterName: "east", AppliedMessage: message}, entry{ClusterName: "west", AppliedMessage: message})
		}
		deliver(ctx, harness.NewConfigMap(ns, "other", "v"), entry{ClusterName: "east", AppliedMessage: "denied"})
		output := says(ctx)
		Expect(strings.Count(output, "exceeded quota")).To(Equal(1))
		Expect(output).To(And(MatchRegexp(`3 objects +east, west +.*exceeded quota`), MatchRegexp(`ConfigMap \S+/other +east +denied\n +Next: .*configmap/other -n `+ns)))
	})

	It("tells a script whether all is well only if it asks", func(ctx SpecContext) {
		deliver(ctx, harness.NewConfigMap(ns, "good", "v"), healthy)
		Expect(exitCode(ctx)).To(Equal(0))
		deliver(ctx, harness.NewConfigMap(ns, "bad", "v"), entry{ClusterName: "east", AppliedMessage: "denied"})
		Expect(says(ctx)).To(ContainSubstring("denied"))
		Expect(exitCode(ctx)).To(Equal(1))
		Expect(exitCode(ctx, "-o", "json")).To(Equal(1))
		Expect(exitCode(ctx, "-n", "default")).To(Equal(0))
		Expect(exitCode(ctx, "configmap/bad", "-n", ns)).To(Equal(1))
		Expect(exitCode(ctx, "namespace/"+ns, "--watch")).To(Equal(2))
		Expect(exitCode(ctx, "configmap/absent")).To(Equal(2))
		Expect(exitCode(ctx, "--mistyped")).To(Equal(2))
	})

	It("does not say that all is well when the manager has just died", func(ctx SpecContext) {
		lease := &coordinationv1.Lease{ObjectMeta: harness.Named(v1alpha1.SystemNamespace, "navarch-manager"), Spec: coordinationv1.LeaseSpec{
			HolderIdentity: new("gone"), RenewTime: new(metav1.NewMicroTime(time.Now().Add(-10 * time.Second))),
		}}
		env.Hub.Make(ctx, lease)
		DeferCleanup(func(ctx SpecContext) { Expect(env.Hub.Delete(ctx, lease)).To(Succeed()) })
		output, code := navarch(ctx, "status", "--exit-code")
		Expect(output).To(And(ContainSubstring("no navarch-manager holds"), Not(ContainSubstring(well))))
		Expect(code).To(Equal(2))
	})

	DescribeTable("names a misspelt member", func(ctx SpecContext, placement string) {
		Expect(says(ctx)).To(ContainSubstring(well))
		env.Hub.Merge(ctx, policy, `{"spec":{"placement":%s}}`, placement)
		Expect(says(ctx, "-n", ns)).To(MatchRegexp(`PropagationPolicy \S+/web +- +it names "eats", which is not a member\n +Next: `))
		Expect(says(ctx, "-n", "default")).To(ContainSubstring(well))
	},
		Entry("among clusterNames", `{"clusterAffinity":{"clusterNames":["east","eats"]}}`),
		Entry("that is excluded", `{"clusterAffinity":{"exclude":["eats"]}}`),
		Entry("in a later group", `{"clusterAffinity":null,"clusterAffinities":[{"affinityName":"a"},{"affinityName":"b","clusterNames":["eats"]}]}`),
		Entry("that has a weight", `{"replicaScheduling":{"replicaSchedulingType":"Divided","replicaDivisionPreference":"Weighted",
			"weightPreference":{"staticWeightList":[{"targetCluster":{"clusterNames":["eats"]},"weight":1}]}}}`),
	)

	It("names a misspelt member in other kinds of policy", func(ctx SpecContext) {
		typo := policyv1alpha1.ClusterAffinity{ClusterNames: []string{"eats"}}
		env.Hub.Make(ctx,
			&policyv1alpha1.OverridePolicy{ObjectMeta: harness.Named(ns, "local"), Spec: policyv1alpha1.OverrideSpec{OverrideRules: []policyv1alpha1.RuleWithCluster{{TargetCluster: &typo}}}},
			&v1alpha1.RolloutPolicy{ObjectMeta: harness.Named(ns, "careful"), Spec: v1alpha1.RolloutSpec{
				ResourceSelectors: policy.Spec.ResourceSelectors, Stages: []v1alpha1.Stage{{Name: "canary", Clusters: typo}},
			}})
		Expect(says(ctx)).To(And(ContainSubstring(`"eats"`), ContainSubstring("OverridePolicy "+ns+"/local"), ContainSubstring("RolloutPolicy "+ns+"/careful")))
	})

	It("names a template that has lost its policy", func(ctx SpecContext) {
		binding := deliver(ctx, harness.NewConfigMap(ns, "settings", "v"), healthy)
		claim.Mark{}.Stamp(binding)
		Expect(env.Hub.Update(ctx, binding)).To(Succeed())
		Expect(says(ctx)).To(MatchRegexp(`ConfigMap \S+/settings +- +no policy claims it any more`))
	})

	It("names what no policy selects if it is of no use on the hub, or its release is delivered", func(ctx SpecContext) {
		inRelease := func(object client.Object, release string) client.Object {
			object.SetAnnotations(map[string]string{"meta.helm.sh/release-name": release, "meta.helm.sh/release-namespace": ns})
			return object
		}
		deliver(ctx, inRelease(harness.NewDeployment(ns, "web", 1), "shop"), healthy)
		meant := inRelease(harness.NewConfigMap(ns, "meant", "v"), "shop")
		meant.SetLabels(map[string]string{"resourcetemplate.karmada.io/claimed-by": "hub"})
		env.Hub.Make(ctx, meant, harness.NewConfigMap(ns, "notes", "v"), inRelease(harness.NewConfigMap(ns, "hub-only", "v"), "other"))
		Expect(says(ctx)).To(ContainSubstring(well))

		env.Hub.Make(ctx, inRelease(harness.NewConfigMap(ns, "settings", "v"), "shop"),
			&corev1.Service{ObjectMeta: harness.Named(ns, "web"), Spec: corev1.ServiceSpec{Ports: []corev1.ServicePort{{Port: 80}}}})
		Expect(says(ctx)).To(And(ContainSubstring("no policy selects it"), ContainSubstring("Service "+ns+"/web"), ContainSubstring("ConfigMap "+ns+"/settings")))
	})

	It("does not blame the policies for a template that the manager has yet to claim", func(ctx SpecContext) {
		env.Hub.Make(ctx, harness.NewDeployment(ns, "web", 1))
		Expect(says(ctx)).To(ContainSubstring("/web selects it, but the manager has not claimed it yet"))
	})

	It("names unready Nodes", func(ctx SpecContext) {
		env.Hub.MergeStatus(ctx, east, `{"status":{"nodeSummary":{"totalNum":3,"readyNum":1}}}`)
		Expect(says(ctx)).To(MatchRegexp(`Cluster east +east +2 of its 3 Nodes are not ready\n +Next: run .navarch nodes`))
	})

	DescribeTable("gives the reason that the manager has stored on a template", func(ctx SpecContext, bound bool) {
		template := harness.NewDeployment(ns, "web", 1)
		if bound {
			deliver(ctx, template, healthy)
		} else {
			env.Hub.Make(ctx, template)
		}
		block := fmt.Sprintf(`{"reason":"MissingPriorityClass","message":"the hub lacks the PriorityClass","template":%q}`, template.UID)
		env.Hub.Merge(ctx, template, `{"metadata":{"annotations":{%q:%q}}}`, v1alpha1.BlockedAnnotation, block)
		Expect(says(ctx)).To(MatchRegexp(`Deployment \S+/web +- +the hub lacks the PriorityClass`))
	}, Entry("that has no binding", false), Entry("whose earlier version is healthy", true))

	DescribeTable("names the next command of a rollout", func(ctx SpecContext, phase, reason, next string) {
		binding := deliver(ctx, harness.NewDeployment(ns, "web", 1), healthy)
		env.Hub.MergeStatus(ctx, binding, `{"status":{"conditions":[{"type":"RolledOut","status":"False","reason":%q,"message":"revision 2","lastTransitionTime":"2020-01-01T00:00:00Z"}]}}`, phase)
		staged := &v1alpha1.StagedRollout{ObjectMeta: harness.Named(ns, binding.Name)}
		staged.Spec.Resource = v1alpha1.StagedResource{APIVersion: "apps/v1", Kind: "Deployment", Namespace: ns, Name: "web"}
		env.Hub.Make(ctx, staged)
		env.Hub.MergeStatus(ctx, staged, `{"status":{"phase":%q,"reason":%q,"revision":2,"message":"revision 2"}}`, phase, reason)
		if next == "" {
			Expect(says(ctx)).To(ContainSubstring(well))
			return
		}
		step := MatchRegexp("Next: .*`navarch rollout %s deployment/web -n %s", next, ns)
		Expect(says(ctx)).To(step)
		Expect(says(ctx, "deployment/web", "-n", ns)).To(step)
	},
		Entry("that is under way", "Progressing", "Updating", ""),
		Entry("that waits for approval", "Progressing", "AwaitingApproval", "approve"),
		Entry("that is paused", "Progressing", "Paused", "resume"),
		Entry("that has failed", "Failed", "Unhealthy", "undo"),
		Entry("that was rolled back", "RolledBack", "Unhealthy", "resume"),
	)

	It("tells a tenant to run only what they may", func(ctx SpecContext) {
		binding := deliver(ctx, harness.NewConfigMap(ns, "settings", "v"), healthy)
		env.Hub.MergeStatus(ctx, binding, `{"status":{"conditions":[{"type":"Drifted","status":"True","reason":"Reported","message":"in east, edited","lastTransitionTime":"2020-01-01T00:00:00Z"}]}}`)
		Expect(says(ctx)).To(ContainSubstring("Next: run `navarch diff configmap/settings"))

		tenant := []rbacv1.Subject{{Kind: rbacv1.UserKind, Name: ns}}
		env.Hub.Make(ctx,
			&rbacv1.RoleBinding{ObjectMeta: harness.Named(ns, "tenant"), Subjects: tenant, RoleRef: rbacv1.RoleRef{Kind: "ClusterRole", Name: "navarch:aggregate-to-tenant"}},
			&rbacv1.ClusterRoleBinding{ObjectMeta: harness.Named("", ns), Subjects: tenant, RoleRef: rbacv1.RoleRef{Kind: "ClusterRole", Name: "navarch:fleet-reader"}})
		Eventually(ctx, func() string {
			output, _ := navarch(ctx, "status", "-n", ns, "--as", ns)
			return output
		}).WithTimeout(10 * time.Second).Should(And(ContainSubstring("Problems: 1"), ContainSubstring("Next: ask an administrator to run `navarch diff")))
	})

	It("names a copy that has no Work, as diff and doctor do, without reaching its member", func(ctx SpecContext) {
		member := &v1alpha1.Member{ObjectMeta: harness.Named(harness.ExecutionNamespace("east"), "east")}
		env.Hub.Make(ctx, member)
		env.Hub.MergeStatus(ctx, member, `{"status":{"strays":{"count":1,"objects":[{"group":"apps","kind":"Deployment","namespace":%q,"name":"web"}]}}}`, ns)
		named := And(ContainSubstring("Deployment "+ns+"/web"), ContainSubstring("has no Work"), ContainSubstring("`kubectl --context east delete deployment/web -n "+ns+"`"))
		Expect(says(ctx)).To(named)
		Expect(says(ctx, "-n", "default")).To(ContainSubstring(well))
		for _, args := range [][]string{{"diff"}, {"diff", "deployment/web", "-n", ns}, {"doctor", "--wait=1ms"}} {
			output, code := navarch(ctx, args...)
			Expect(output).To(named, "%v", args)
			Expect(code).NotTo(BeZero())
		}
	})
})
