package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	policyv1alpha1 "github.com/karmada-io/api/policy/v1alpha1"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
)

// planned is the output of `navarch plan -o json`.
type planned struct {
	Changes []struct {
		Object, Member, Action, Note, Diff string
		ReplicasAfter                      *int32
	}
	Warnings []struct{ Object, Message string }
}

// rows has a line for each change.
func (p planned) rows() (rows []string) {
	for _, c := range p.Changes {
		rows = append(rows, strings.TrimSpace(fmt.Sprintln(c.Object, c.Member, c.Action, c.Note)))
	}
	return rows
}

// planText plans what is on standard input, if anything.
func planText(ctx context.Context, input string, args ...string) (out, errOut string, code int) {
	GinkgoHelper()
	if input != "" {
		args = append(args, "-f", "-")
	}
	session := fleet.Navarch(ctx, append([]string{"plan"}, args...)...).Stdin(input).Finish()
	return string(session.Out.Contents()), string(session.Err.Contents()), session.ExitCode()
}

func planOf(ctx context.Context, input string, args ...string) (plan planned) {
	GinkgoHelper()
	out, errOut, code := planText(ctx, input, append(args, "-o", "json")...)
	Expect(json.Unmarshal([]byte(out), &plan)).To(Succeed(), errOut)
	Expect(code).To(Equal(min(1, len(plan.Changes))))
	return plan
}

func plannedPolicy(spec string) string {
	return `{apiVersion: policy.karmada.io/v1alpha1, kind: PropagationPolicy, metadata: {name: web},
  spec: {resourceSelectors: [{apiVersion: apps/v1, kind: Deployment}], ` + spec + "}}\n---\n"
}

func plannedDeployment(replicas int, podSpec string) string {
	return fmt.Sprintf(`{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {replicas: %d, selector: {matchLabels: {app: web}},
  template: {metadata: {labels: {app: web}}, spec: {%s}}}}
---
`, replicas, podSpec)
}

func plannedOverride(member, overriders string) string {
	return `{apiVersion: policy.karmada.io/v1alpha1, kind: OverridePolicy, metadata: {name: local}, spec: {resourceSelectors: [{apiVersion: apps/v1, kind: Deployment}],
  overrideRules: [{targetCluster: {clusterNames: [` + member + `]}, overriders: ` + overriders + "}]}}\n---\n"
}

const plainPod = `containers: [{name: main, image: "app:1"}]`

var _ = Describe("navarch plan", func() {
	It("shows what a new application would create, namespace and all, and writes nothing", func(ctx SpecContext) {
		example, err := os.ReadFile("../../examples/web.yaml")
		Expect(err).NotTo(HaveOccurred())
		dir := GinkgoT().TempDir()
		asSaved := "\ufeff---\r\n" + strings.NewReplacer("\n", "\r\n", "shop", "planned").Replace(string(example))
		Expect(os.WriteFile(filepath.Join(dir, "web.yml"), []byte(asSaved), 0o600)).To(Succeed())
		Expect(os.WriteFile(filepath.Join(dir, "README.md"), []byte("Not a manifest: ["), 0o600)).To(Succeed())

		out, _, code := planText(ctx, "", "-f", dir)
		AddReportEntry("plan", out, ReportEntryVisibilityFailureOrVerbose)
		Expect(code).To(Equal(1))
		Expect(out).To(And(
			MatchRegexp(`Namespace planned +member3 +create +-`), MatchRegexp(`Service planned/web +member2 +create`),
			MatchRegexp(`Deployment planned/web +member1 +create +0 -> 3`), MatchRegexp(`Deployment planned/web +member3 +create +0 -> 1`),
			ContainSubstring("+++ member2/Deployment/planned/web\n"), ContainSubstring("+  replicas: 2\n"), ContainSubstring("+  revisionHistoryLimit: 10\n"),
			Not(ContainSubstring("clusterIP")), Not(ContainSubstring("karmada.io")), Not(ContainSubstring("Warning"))))
		Expect(Exists[corev1.Namespace](ctx, hub, "", "planned")).To(BeFalse())
	})

	It("shows edits, moves, dependencies and the loss of a member", func(ctx SpecContext) {
		ns := fleet.Namespace(ctx)
		web, secret := "Deployment "+ns+"/web ", "Secret "+ns+"/key "
		policy := plannedPolicy("propagateDeps: true, placement: {clusterAffinity: {clusterNames: [member1]}}")
		workload := plannedDeployment(2, `containers: [{name: main, image: "app:1", env: [{name: OLD, value: "yes"}], envFrom: [{secretRef: {name: key}}]}]`)
		key := func(value string) string {
			return "{apiVersion: v1, kind: Secret, metadata: {name: key}, stringData: {same: constant, password: " + value + "}}\n"
		}
		Expect(planOf(ctx, policy+workload+key("hunter2"), "-n", ns).rows()).To(ConsistOf(web+"member1 Create", secret+"member1 Create"))
		hub.Kubectl(ctx, "apply", "-n", ns, "-f", "-").Stdin(policy + workload + key("hunter2")).OK()
		Await(ctx, hub, ns, "web", hasReady(2))

		By("finding nothing to do for what is applied")
		out, _, code := planText(ctx, policy+workload+key("hunter2"), "-n", ns)
		Expect(out).To(Equal("No member would change.\n"))
		Expect(code).To(BeZero())

		By("removing what the file no longer has, as kubectl apply would")
		edit := planOf(ctx, plannedDeployment(2, plainPod), "-n", ns)
		Expect(edit.rows()).To(Equal([]string{web + "member1 Change", secret + "member1 Remove"}))
		Expect(edit.Changes[0].Diff).To(MatchRegexp(`(?m)^- +- name: OLD$`))
		Expect(planOf(ctx, plannedDeployment(5, plainPod), "-n", ns, "--server-side").Changes[0].ReplicasAfter).To(HaveValue(BeEquivalentTo(5)))

		By("masking a Secret")
		out, _, _ = planText(ctx, key("swordfish"), "-n", ns)
		Expect(out).To(And(ContainSubstring("-  password: '*** (before)'\n+  password: '*** (after)'\n   same: '***'"),
			Not(MatchRegexp("hunter2|swordfish|constant|aHVudGVy|c3dvcmRm|Y29uc3Rh"))))

		By("moving the workload, and its Secret with it")
		Expect(planOf(ctx, strings.Replace(policy, "member1", "member2", 1), "-n", ns).rows()).To(ConsistOf(
			web+"member1 MoveOut to member2, once its replacement is healthy", web+"member2 MoveIn from member1",
			secret+"member1 MoveOut to member2", secret+"member2 MoveIn from member1"))

		By("adding a TolerationPolicy's tolerations")
		tolerant := planOf(ctx, `{apiVersion: navarch.io/v1alpha1, kind: TolerationPolicy, metadata: {name: planned},
  spec: {resourceSelectors: [{apiVersion: apps/v1, kind: Deployment, namespace: `+ns+`}], wellKnown: [Uninitialized]}}`)
		Expect(tolerant.Changes).To(ContainElement(And(HaveField("Object", strings.TrimSpace(web)), HaveField("Diff", MatchRegexp(`(?m)^\+.*uninitialized`)))))

		By("warning of what would not work")
		broken := planOf(ctx, plannedOverride("member1", "{plaintext: [{path: /spec/nothing, operator: replace, value: 1}]}"), "-n", ns)
		Expect(broken.Changes).To(BeEmpty())
		Expect(broken.Warnings).To(ConsistOf(HaveField("Message", MatchRegexp(`member1 keeps what it has: .*OverridePolicy %s/local.*/spec/nothing`, ns))))
		stranded := planOf(ctx, strings.Replace(policy, "member1", "member2", 1)+
			plannedOverride("member2", "{plaintext: [{path: /spec/nothing, operator: replace, value: 1}]}"), "-n", ns)
		Expect(stranded.rows()).NotTo(ContainElement(HavePrefix(web)))
		Expect(planOf(ctx, "{apiVersion: cluster.karmada.io/v1alpha1, kind: Cluster, metadata: {name: later}, spec: {syncMode: Push}}").Warnings).To(
			ContainElement(And(HaveField("Object", "Cluster later"), HaveField("Message", ContainSubstring("places nothing there")))))
		nowhere := planOf(ctx, strings.Replace(policy, "member1", "typo", 1)+"{apiVersion: v1, kind: ConfigMap, metadata: {name: stray}}", "-n", ns)
		Expect(nowhere.Changes).To(BeEmpty())
		Expect(nowhere.Warnings).To(ConsistOf(HaveField("Message", ContainSubstring("0 of 3 members fit")), HaveField("Message", ContainSubstring("no policy selects it"))))
		single := planOf(ctx, plannedPolicy("placement: {replicaScheduling: {replicaSchedulingType: Divided}}")+strings.ReplaceAll(plannedDeployment(1, plainPod), "web", "single"), "-n", ns)
		Expect(single.Warnings).To(ConsistOf(And(HaveField("Object", HaveSuffix("/single")), HaveField("Message", ContainSubstring("members tie for it")))))

		By("losing a member")
		lost := planOf(ctx, "", "--without", "member1")
		Expect(lost.rows()).To(ContainElements(web+"member1 Lose", secret+"member1 Lose", "Namespace "+ns+" member1 Lose"))
		Expect(lost.Warnings).To(ContainElement(And(HaveField("Object", strings.TrimSpace(web)), HaveField("Message", ContainSubstring("0 of 2 members fit")))))
		Expect(planOf(ctx, strings.Replace(policy, "member1", "member1, member3", 1), "-n", ns, "--without", "member1").rows()).To(
			ContainElements(web+"member1 Lose", web+"member3 MoveIn from member1"))

		By("having changed nothing")
		Expect(Get[appsv1.Deployment](ctx, Default, m1, ns, "web").Generation).To(BeEquivalentTo(1))
		Expect(Get[policyv1alpha1.PropagationPolicy](ctx, Default, hub, ns, "web").Generation).To(BeEquivalentTo(1))
		Expect(Exists[policyv1alpha1.OverridePolicy](ctx, hub, ns, "local")).To(BeFalse())
	})

	It("counts an old copy that waits for its replacement, and the overrides of an object that has lost its policy", func(ctx SpecContext) {
		ns := fleet.Namespace(ctx)
		web := "Deployment " + ns + "/web "
		policy := plannedPolicy("placement: {clusterAffinity: {clusterNames: [member1]}}")
		hub.Kubectl(ctx, "apply", "-n", ns, "-f", "-").Stdin(policy + plannedDeployment(1, plainPod) +
			plannedOverride("member2", "{plaintext: [{path: /spec/template/spec/nodeSelector, operator: add, value: {zone: nowhere}}]}")).OK()
		Await(ctx, hub, ns, "web", hasReady(1))
		hub.Kubectl(ctx, "apply", "-n", ns, "-f", "-").Stdin(strings.Replace(policy, "member1", "member2", 1)).OK()
		Await[appsv1.Deployment](ctx, m2, ns, "web")
		Expect(planOf(ctx, "", "--without", "member1").rows()).To(ContainElement(web + "member1 Lose"))

		hub.Kubectl(ctx, "delete", "-n", ns, "propagationpolicy", "web").OK()
		Expect(planOf(ctx, plannedOverride("member2", "{labelsOverrider: [{operator: add, value: {a: b}}]}"), "-n", ns).rows()).To(Equal([]string{web + "member2 Change"}))
		Expect(planOf(ctx, plannedDeployment(2, plainPod), "-n", ns).Changes).To(BeEmpty())
	})

	It("follows a change of a Cluster's labels", func(ctx SpecContext) {
		ns := fleet.Namespace(ctx)
		policy := plannedPolicy("placement: {clusterAffinity: {labelSelector: {matchExpressions: [{key: planned, operator: DoesNotExist}]}}}")
		hub.Kubectl(ctx, "apply", "-n", ns, "-f", "-").Stdin(policy + plannedDeployment(1, plainPod)).OK()
		Await(ctx, hub, ns, "web", hasReady(3))
		relabelled := "{apiVersion: cluster.karmada.io/v1alpha1, kind: Cluster, metadata: {name: member2, labels: {planned: out}}}"
		Expect(planOf(ctx, relabelled).rows()).To(ContainElement("Deployment " + ns + "/web member2 Remove"))
	})

	It("exits with 2, and names the cause, when it cannot plan", func(ctx SpecContext) {
		refused := func(input string, args ...string) string {
			GinkgoHelper()
			_, errOut, code := planText(ctx, input, args...)
			Expect(code).To(Equal(2), errOut)
			return errOut
		}
		const fresh = "{apiVersion: v1, kind: Namespace, metadata: {name: planned}}\n---\n"
		Expect(refused("")).To(ContainSubstring("name files with -f"))
		Expect(refused("", "--nonsense")).To(ContainSubstring("see `navarch plan --help`"))
		Expect(refused("", "-f", "absent.yaml")).To(ContainSubstring("absent.yaml: no such file"))
		Expect(refused("", "--without", "typo")).To(ContainSubstring(`"typo", which is not a member`))
		Expect(refused("# nothing")).To(ContainSubstring("holds no objects"))
		Expect(refused("a: [")).To(ContainSubstring("standard input: document 1 is not YAML"))
		Expect(refused("{apiVersion: example.com/v1, kind: Unheard, metadata: {name: a}}")).To(ContainSubstring("no kind Unheard"))
		Expect(refused(fresh + fresh)).To(ContainSubstring("Namespace planned is in standard input already"))
		Expect(refused(plannedDeployment(1, "containerz: []"))).To(ContainSubstring("containerz"))
		Expect(refused(fresh+plannedPolicy("preemption: Always, placement: {}"), "-n", "planned")).To(ContainSubstring("preemption Always needs a name"))
		Expect(refused("{apiVersion: v1, kind: Secret, metadata: {name: a}, type: kubernetes.io/dockerconfigjson, stringData: {.dockerconfigjson: hunter2}}")).To(
			And(ContainSubstring("would fail"), Not(ContainSubstring("hunter2"))))
	})
})
