package lifecycle_test

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"pgregory.net/rapid"

	"github.com/navarch-io/navarch/pkg/internal/node/lifecycle"
	"github.com/navarch-io/navarch/pkg/internal/node/provider"
)

var _ = Describe("Over any sequence of answers", func() {
	// The provider may fail in any way and at any time, look in the wrong account for as long as it likes, and miss
	// a live machine for up to four rounds on end, as an eventually consistent API does. What no rule could
	// survive is left out: a provider that finds Ready Nodes and denies one live machine for good.
	It("no Node of a machine that exists is deleted", func() {
		var deletions int
		rapid.Check(GinkgoT(), func(t *rapid.T) {
			g := NewWithT(t)
			w := newWorld(rapid.IntRange(1, 12).Draw(t, "nodes"))
			truth, missed := map[string]provider.Verdict{}, map[string]int{}
			for i := range w.Nodes {
				truth[w.Nodes[i].Name], w.Nodes[i].Zone = exists, rapid.SampledFrom([]string{"a", "b"}).Draw(t, "zone")
			}
			for range rapid.IntRange(1, 25).Draw(t, "spells") {
				name := rapid.SampledFrom(w.Nodes).Draw(t, "node").Name
				switch event := rapid.IntRange(0, 5).Draw(t, "event"); {
				case truth[name].State == provider.Gone:
				case event == 0:
					w.node(name).Ready, w.node(name).NotReadySince, truth[name] = true, time.Time{}, exists
				case event == 1:
					w.evaluator = &lifecycle.Evaluator{Spec: defaults(), Account: account{}}
				case event == 2:
					w.Released = w.Now
				default:
					truth[name] = rapid.SampledFrom([]provider.Verdict{exists, stopped, suspended, absent, deleted}).Draw(t, "truth")
					w.fail(truth[name], name)
				}

				weather := rapid.SampledFrom([]string{"clear", "wrong account", "wrong account with errors", "errors", "lagging"}).Draw(t, "weather")
				for range rapid.IntRange(1, 12).Draw(t, "rounds") {
					for _, node := range w.Nodes {
						says := truth[node.Name]
						switch unlucky := rapid.IntRange(0, 3).Draw(t, "luck") > 0; {
						case weather == "errors" && unlucky, weather == "wrong account with errors" && node.Ready && unlucky:
							says = failing
						case weather == "wrong account" || weather == "wrong account with errors":
							says = absent
						case weather == "lagging" && missed[node.Name] < 4 && (!node.Ready || !unlucky):
							says = absent
						}
						w.says[node.Name] = says
						if says == absent {
							missed[node.Name]++
						} else {
							missed[node.Name] = 0
						}
					}
					for _, due := range w.run(1) {
						g.Expect(truth[due].State).To(Equal(provider.Gone), "%s was deleted", due)
						deletions++
					}
				}
			}
		})
		Expect(deletions).To(BeNumerically(">", 100), "the sequences must reach deletions for this to show anything")
	})
})
