package resource

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utilerrors "k8s.io/apimachinery/pkg/util/errors"
	"k8s.io/cli-runtime/pkg/resource"
	"pgregory.net/rapid"

	"github.com/navarch-io/navarch/pkg/internal/command"
)

var _ = Describe("Lines", func() {
	It("keeps each stream's lines whole, however their writes are cut and mixed", func() {
		rapid.Check(GinkgoT(), func(t *rapid.T) {
			var out strings.Builder
			lines, sent := NewLines(&out), map[string]string{}
			streams := map[string]io.WriteCloser{"a": lines.From("a", "a"), "b": lines.From("b", "b")}
			for range rapid.IntRange(0, 20).Draw(t, "writes") {
				name, text := rapid.SampledFrom([]string{"a", "b"}).Draw(t, "stream"), rapid.StringMatching(`[xy\n]{0,5}`).Draw(t, "text")
				fmt.Fprint(streams[name], text)
				sent[name] += text
			}
			g := NewWithT(t)
			g.Expect(errors.Join(streams["a"].Close(), streams["b"].Close())).To(Succeed())
			got := map[string]string{}
			for line := range strings.Lines(out.String()) {
				got[line[1:2]] += line[len("[a] "):]
			}
			for name, text := range sent {
				g.Expect(strings.TrimSuffix(got[name], "\n")).To(Equal(strings.TrimSuffix(text, "\n")))
			}
		})
	})

	It("uses colour only on a terminal, and not under NO_COLOR", func() {
		terminal, err := os.OpenFile("/dev/ptmx", os.O_WRONLY, 0)
		Expect(err).NotTo(HaveOccurred())
		defer terminal.Close()
		GinkgoT().Setenv("TERM", "xterm")
		GinkgoT().Setenv("NO_COLOR", "")
		Expect(NewLines(terminal).colour).To(BeTrue())
		Expect(NewLines(io.Discard).colour).To(BeFalse())
		GinkgoT().Setenv("NO_COLOR", "1")
		Expect(NewLines(terminal).colour).To(BeFalse())
	})

	It("colours only the prefix", func() {
		var out strings.Builder
		fmt.Fprintln((&Lines{out: &out, colour: true}).From("a", "a/pod"), "text")
		Expect(out.String()).To(MatchRegexp(`^\x1b\[3[2-6]m\[a/pod\]\x1b\[0m text\n$`))
	})
})

var _ = DescribeTable("A Tally ends a command", func(first, second error, result string) {
	tally := &Tally{Out: io.Discard}
	tally.Add("a", first)
	tally.Add("b", second)
	Expect(fmt.Sprint(tally.Err())).To(Equal(result))
},
	Entry("well if one member has the object", absent("x"), nil, "<nil>"),
	Entry("well if each object is somewhere", absent("x"), absent("y"), "<nil>"),
	Entry("badly if one is nowhere", utilerrors.NewAggregate([]error{absent("x"), absent("y")}), absent("y"), `a, b: pods "y" not found`),
	Entry("well if one lacks the kind of several objects", utilerrors.NewAggregate([]error{errNoWidgets, errNoWidgets}), nil, "<nil>"),
	Entry("well if namesakes in two namespaces are each somewhere", lacking("one"), lacking("two"), "<nil>"),
	Entry("badly if one of those is nowhere", lacking("one"), lacking("one"), `a, b: pods "x" not found in the namespace "one"`),
	Entry("badly if a member fails", nil, errors.New("down"), "it failed in b"),
	Entry("without saying what a member that failed lacks", absent("x"), errors.New("down"), "a: pods \"x\" not found\nit failed in b"),
	Entry("well beside a pull member", nil, command.ErrPullMember, "<nil>"),
	Entry("badly with only pull members", command.ErrPullMember, command.ErrPullMember, "no member was reached"),
)

func absent(name string) error {
	return apierrors.NewNotFound(schema.GroupResource{Resource: "pods"}, name)
}

var errNoWidgets = errors.New(unknownKind + ` "widgets"`)

// lacking is the answer, to a file with a Pod x in each of two namespaces, of a member that has only the other one.
func lacking(namespace string) error {
	q := Query{Files: fromStdin, Wanted: []Wanted{{"Pod", "x", "one"}, {"Pod", "x", "two"}}}
	return q.Each("default", func(asked string, _ []string) error {
		if asked == namespace {
			return utilerrors.NewAggregate([]error{absent("x")})
		}
		return nil
	})
}

var _ = DescribeTable("Rows need their namespaces", func(q Query, want bool) {
	Expect(q.SpansNamespaces()).To(Equal(want))
},
	Entry("with -A", Query{AllNamespaces: true}, true),
	Entry("if files name two", Query{Wanted: []Wanted{{Namespace: "one"}, {Namespace: "two"}}}, true),
	Entry("not for one, beside a cluster-scoped object", Query{Wanted: []Wanted{{Namespace: "one"}, {}, {Namespace: "one"}}}, false),
)

var fromStdin = resource.FilenameOptions{Filenames: []string{"-"}}

var _ = DescribeTable("A Query refuses", func(q Query, args, message string) {
	Expect(q.Parse(strings.Fields(args), strings.NewReader("{apiVersion: v1, kind: Secret}"))).To(MatchError(ContainSubstring(message)))
},
	Entry("no arguments", Query{}, "", "name a kind"),
	Entry("a file with arguments", Query{Files: fromStdin}, "pods", "leave out arguments"),
	Entry("a file with a selector", Query{Files: fromStdin, Labels: "a=b"}, "", "leave out arguments"),
	Entry("a file's object with no name", Query{Files: fromStdin}, "", "standard input: a Secret has no name"),
	Entry("both -f and -k", Query{Files: resource.FilenameOptions{Filenames: []string{"-"}, Kustomize: "."}}, "", "only one of -f or -k"),
	Entry("a kind before KIND/NAME", Query{}, "pods deploy/web", "either as"),
	Entry("a name after KIND/NAME", Query{}, "deploy/web db", "either as"),
	Entry("a name in all namespaces", Query{AllNamespaces: true}, "pods web", "cannot be used with -A"),
	Entry("a broken selector", Query{Labels: "a in"}, "pods", "--selector"),
	Entry("a broken field selector", Query{Fields: "phase"}, "pods", "--field-selector"),
)
