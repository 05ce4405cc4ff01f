package interpreter_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/navarch-io/navarch/pkg/internal/interpreter"
)

var _ = Describe("Retain", func() {
	const retained = `metadata: {labels: {resourcetemplate.karmada.io/retain-replicas: "true"}}, `
	noted := func(names string) string {
		return `metadata: {annotations: {navarch.io/pull-secrets: "` + names + `"}}, `
	}
	handedOver := func(label, count string) string {
		return `metadata: {labels: {` + label + `: "true"}, annotations: {navarch.io/set-replicas: "` + count + `"}}, `
	}
	const managed = "karmada.io/managed"
	moved := handedOver("resourcetemplate.karmada.io/retain-replicas", "14@2")

	DescribeTable("keeps what the member decided",
		func(kind schema.GroupKind, desired, live, ours, want string) {
			object := manifestOf(kind, desired)
			Expect(interpreter.BuiltIn(kind).Retain(object, appliedBy(manifestOf(kind, live), "navarch", ours))).To(Succeed())
			Expect(object).To(Equal(manifestOf(kind, want)))
		},
		Entry("no replicas by default", interpreter.Deployment, `spec: {replicas: 2}`, `spec: {replicas: 5}`, "", `spec: {replicas: 2}`),
		Entry("replicas on request, even none", interpreter.Deployment, retained+`spec: {replicas: 2}`, `spec: {replicas: 0}`, "", retained+`spec: {replicas: 0}`),
		Entry("no replicas when a move sets them", interpreter.Deployment, moved+`spec: {replicas: 14}`, handedOver(managed, "9@1")+`spec: {replicas: 9}`, "", moved+`spec: {replicas: 14}`),
		Entry("replicas again after that", interpreter.Deployment, moved+`spec: {replicas: 14}`, handedOver(managed, "14@2")+`spec: {replicas: 9}`, "", moved+`spec: {replicas: 9}`),
		Entry("the replicas of a copy that a move adopts", interpreter.Deployment, moved+`spec: {replicas: 14}`, `spec: {replicas: 20}`, "", moved+`spec: {replicas: 20}`),
		Entry("a begun Job's completions", interpreter.Job, `spec: {completions: 2}`, `spec: {completions: 3}`, "", `spec: {completions: 3}`),
		Entry("the second IP family", interpreter.Service, `spec: {ipFamilyPolicy: PreferDualStack, ipFamilies: [IPv4]}`,
			`spec: {ipFamilies: [IPv4, IPv6]}`, "", `spec: {ipFamilyPolicy: PreferDualStack, ipFamilies: [IPv4, IPv6]}`),
		Entry("no second IP family if the template gives it up", interpreter.Service, `spec: {ipFamilyPolicy: SingleStack, ipFamilies: [IPv4]}`,
			`spec: {ipFamilies: [IPv4, IPv6]}`, "", `spec: {ipFamilyPolicy: SingleStack, ipFamilies: [IPv4]}`),
		Entry("an adopted claim's volume", interpreter.PersistentVolumeClaim,
			`spec: {}`, `spec: {volumeName: a, storageClassName: b}`, `f:spec: {f:volumeName: {}}`, `spec: {volumeName: a}`),
		Entry("a bound volume's claim", interpreter.PersistentVolume,
			`spec: {claimRef: {name: a}}`, `spec: {claimRef: {name: b, uid: c}}`, "", `spec: {claimRef: {name: b}}`),
		Entry("an adopted volume's claim", interpreter.PersistentVolume,
			`spec: {}`, `spec: {claimRef: {namespace: a, name: b, uid: c}}`, `f:spec: {f:claimRef: {f:namespace: {}, f:name: {}, f:uid: {}}}`,
			`spec: {claimRef: {namespace: a, name: b, uid: c}}`),
		Entry("no claim that the member owns anyway", interpreter.PersistentVolume, `spec: {}`, `spec: {claimRef: {name: b, uid: c}}`, "", `spec: {}`),
		Entry("a Pod's added tolerations", interpreter.Pod,
			`spec: {tolerations: [{key: a}, {key: c}]}`, `spec: {tolerations: [{key: a}, {key: b}]}`, "", `spec: {tolerations: [{key: a}, {key: b}, {key: c}]}`),
		Entry("a Pod's opened gates, which cannot be shut again", interpreter.Pod,
			`spec: {schedulingGates: [{name: a}, {name: b}]}`, `spec: {schedulingGates: [{name: b}]}`, "", `spec: {schedulingGates: [{name: b}]}`),
		Entry("its own pull secrets, and not those that the hub dropped", interpreter.ServiceAccount,
			`imagePullSecrets: [{name: new}]`, noted("old")+`imagePullSecrets: [{name: old}, {name: local}]`, "", noted("new")+`imagePullSecrets: [{name: local}, {name: new}]`),
		Entry("its own pull secrets, between the hub's in their new order", interpreter.ServiceAccount,
			`imagePullSecrets: [{name: b}, {name: a}]`, noted("a")+`imagePullSecrets: [{name: a}, {name: local}, {name: b}]`, "",
			noted("b,a")+`imagePullSecrets: [{name: b}, {name: local}, {name: a}]`),
		Entry("its own pull secrets when the hub has none left", interpreter.ServiceAccount,
			``, noted("")+`imagePullSecrets: [{name: local}]`, "", noted("")+`imagePullSecrets: [{name: local}]`),
		Entry("a list of pull secrets that the hub never had", interpreter.ServiceAccount, ``, `imagePullSecrets: [{name: local}]`, "", ``),
	)
})
