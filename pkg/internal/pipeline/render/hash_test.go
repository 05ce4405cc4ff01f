package render_test

import (
	"crypto/sha256"
	"fmt"

	workv1alpha1 "github.com/karmada-io/api/work/v1alpha1"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/navarch-io/navarch/pkg/internal/interpreter"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/place/scheduler"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/render"
)

// Earlier releases stored these values. If one changes, an upgrade rewrites every copy in every member.
var _ = DescribeTable("The stored hashes and manifest stay the same", func(content, want string) {
	template, err := render.Parse(workv1alpha1.Manifest{RawExtension: runtime.RawExtension{Raw: []byte(content)}})
	Expect(err).NotTo(HaveOccurred())
	made, work := revision(template), newWork()
	source := render.Source{Template: template, Revision: made, Rule: interpreter.BuiltIn(template.GroupVersionKind().GroupKind())}
	Expect(render.Work(work, source, scheduler.Share{Name: "m1"})).Error().NotTo(HaveOccurred())
	Expect(fmt.Sprintf("%s %s %.10x", made.Hash, made.TemplateHash, sha256.Sum256(work.Spec.Workload.Manifests[0].Raw))).To(Equal(want))
},
	Entry("for a Deployment", `{"kind":"Deployment","apiVersion":"apps/v1","metadata":{"name":"web","namespace":"shop","labels":{"b":"1","a":"2"}},
		"spec":{"replicas":3,"template":{"metadata":{"creationTimestamp":null},"spec":{"containers":[{"name":"web","image":"web:1"}]}}}}`,
		"771bf9d8bf1559a246df 94b4eea3ad4c46c06ac9 7881ae4806410e164ae6"),
	Entry("for text that needs escapes", `{"apiVersion":"v1","kind":"ConfigMap","metadata":{"name":"a"},
		"data":{"html":"<a href=\"x\">&\\","control":"\u0000\b\f\n\t\u007f\u0085","é":"\u2028\u2029\ud83d\ude00\ud800","Z":""}}`,
		"714a11db7e74c8504d5a 714a11db7e74c8504d5a 7e0013bf237bda90d34b"),
	Entry("for numbers and empty values", `{"apiVersion":"example.com/v1","kind":"Pool","metadata":{"name":"a"},
		"spec":{"numbers":[1,1.0,-0,1e3,0.1,1e-7,1e21,9007199254740993,9223372036854775808],"empty":[[],{},null,"",false]}}`,
		"2bf20fdccebbc9d51005 2bf20fdccebbc9d51005 d79019014683509725be"),
)
