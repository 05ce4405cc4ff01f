package view

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/navarch-io/navarch/pkg/internal/hub/names"
)

var _ = Describe("Causes", func() {
	of := func(name, member, message string) Problem {
		ref := names.Ref{Kind: "Pod", Namespace: "shop", Name: name}
		return Problem{Object: ref.String(), Template: &ref, Member: member, Message: message}
	}
	because := func(cause string, problem Problem) Problem {
		problem.cause = cause
		return problem
	}

	DescribeTable("group two problems only if they are alike", func(a, b Problem, causes int) {
		Expect(causesOf([]Problem{a, b})).To(HaveLen(causes))
	},
		Entry("with other counts", of("a", "east", "0/3 ready"), of("b", "east", "1/2 ready"), 1),
		Entry("with their own members' names", of("a", "east", "east refuses"), of("a", "west", "west refuses"), 1),
		Entry("with one reason", because("ImagePullBackOff", of("a", "east", "image a")), because("ImagePullBackOff", of("b", "west", "image b")), 1),
		Entry("with two reasons", because("ImagePullBackOff", of("a", "east", "no")), because("Unschedulable", of("b", "east", "no")), 2),
		Entry("that wait for different things", of("a", "east", "waiting for db-1"), of("b", "east", "waiting for db-2"), 2),
	)

	It("put members first, and then what affects the most objects", func() {
		Expect(causesOf([]Problem{
			of("a", "east", "rare"), of("b", "east", "common"), of("c", "east", "common"), of("c", "west", "common"),
			{Object: "Cluster west", Member: "west", Message: "paused", OfMember: true},
		})).To(HaveExactElements(HaveField("Subject", "Cluster west"), HaveField("Subject", "2 objects"), HaveField("Subject", "Pod shop/a")))
	})
})

var _ = DescribeTable("An object in a suggested command", func(ref names.Ref, want string) {
	Expect(arguments(ref)).To(Equal(want))
},
	Entry("has its namespace", names.Ref{Group: "apps", Kind: "Deployment", Namespace: "shop", Name: "web"}, "deployment/web -n shop"),
	Entry("has the group of a custom kind", names.Ref{Group: "example.com", Kind: "Service", Name: "web"}, "service.example.com/web"),
	Entry("stays one word for a shell", names.Ref{Kind: "ClusterRole", Name: "bob's $role"}, `'clusterrole/bob'\''s $role'`),
)
