package drain

import (
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
)

var _ = DescribeTable("Editing the taint a=1:NoSchedule", func(args string, overwrite bool, want string) {
	e, err := parseEdits(strings.Fields(args))
	var taints []corev1.Taint
	var got string
	if err == nil {
		taints, got, err = e.apply([]corev1.Taint{{Key: "a", Value: "1", Effect: corev1.TaintEffectNoSchedule}}, overwrite)
	}
	if err != nil {
		Expect(err).To(MatchError(ContainSubstring(want)))
		return
	}
	for _, taint := range taints {
		got += " " + taint.ToString()
	}
	Expect(got).To(Equal(want))
},
	Entry(nil, "a:NoExecute example.com/b=c:NoSchedule", false, "tainted a=1:NoSchedule a:NoExecute example.com/b=c:NoSchedule"),
	Entry(nil, "a=2:NoSchedule", true, "modified a=2:NoSchedule"),
	Entry(nil, "a=2:NoSchedule", false, "add --overwrite"),
	Entry(nil, "a=1:NoSchedule-", false, "untainted"),
	Entry(nil, "a- b:NoExecute", false, "modified b:NoExecute"),
	Entry(nil, "a:NoExecute-", false, "has no taint a:NoExecute"),
	Entry(nil, "a- a:NoExecute", false, "named twice"),
	Entry(nil, "b", false, "end it with"),
	Entry(nil, "b:NoSchedule:x", false, "end it with"),
	Entry(nil, "-", false, "a valid label key"),
	Entry(nil, "b=c=d:NoSchedule", false, "a valid label value"),
	Entry(nil, "cluster.karmada.io/not-ready:NoSchedule", false, "from the member's Ready condition"),
	Entry(nil, "navarch.io/drain=force:NoExecute", false, "use `navarch drain`"),
)
