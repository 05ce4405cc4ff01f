package events

import (
	"fmt"
	"strings"
	"time"
	"unicode/utf8"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"pgregory.net/rapid"
)

var _ = Describe("The limiter", func() {
	start := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	var g *limiter
	BeforeEach(func() { g = newLimiter() })
	// burst counts how many events on a thousand objects pass.
	burst := func(at time.Time, kind, reason string) (passed int) {
		for i := range 1000 {
			if g.allow(at, &corev1.ObjectReference{Name: fmt.Sprint(i)}, kind, reason, "") {
				passed++
			}
		}
		return passed
	}

	It("leaves a repeated event out for five minutes", func() {
		web := &corev1.ObjectReference{Name: "web", UID: "1"}
		Expect(g.allow(start, web, "Warning", "SyncFailed", "denied")).To(BeTrue())
		Expect(g.allow(start.Add(4*time.Minute), web, "Warning", "SyncFailed", "denied")).To(BeFalse())
		Expect(g.allow(start.Add(5*time.Minute), web, "Warning", "SyncFailed", "denied")).To(BeTrue())
	})

	It("tells messages and objects apart, also those with no UID", func() {
		for _, object := range []corev1.ObjectReference{{Name: "a"}, {Name: "b"}, {Name: "a", Namespace: "n"}, {Name: "a", Kind: "Job"}, {Name: "a", UID: "1"}} {
			Expect(g.allow(start, &object, "Warning", "SyncFailed", "denied")).To(BeTrue())
			Expect(g.allow(start, &object, "Warning", "SyncFailed", "too large")).To(BeTrue())
		}
	})

	It("drops most of a burst of successes, at no cost to other reasons", func() {
		Expect(burst(start, "Normal", "SyncSucceed")).To(Equal(108))
		Expect(burst(start, "Normal", "SyncWorkSucceed")).To(Equal(8))
		Expect(burst(start, "Warning", "SyncFailed")).To(Equal(500))
	})

	// steady offers successes of ten reasons, or of one, at a fixed pace, and counts those that pass.
	steady := func(from time.Time, count, reasons int, every time.Duration) (passed int) {
		for i := range count {
			at := from.Add(time.Duration(i) * every)
			if g.allow(at, &corev1.ObjectReference{Name: at.String()}, "Normal", fmt.Sprint("Reason", i%reasons), "") {
				passed++
			}
		}
		return passed
	}

	It("records every success of a hub that is not busy, also soon after a burst", func() {
		burst(start, "Normal", "Reason0")
		Expect(steady(start.Add(2*time.Second), 600, 1, 100*time.Millisecond)).To(Equal(600))
	})

	It("records few successes in a burst that lasts a minute", func() {
		Expect(steady(start, 12000, 10, 5*time.Millisecond)).To(BeNumerically("<", 380))
	})

	It("does not take a dropped warning for a recorded one", func() {
		Expect(burst(start, "Warning", "SyncFailed") + burst(start.Add(time.Minute), "Warning", "SyncFailed")).To(Equal(1000))
	})
})

var _ = Describe("Clip", func() {
	It("keeps a short message whole, and both ends of a long one", func() {
		rapid.Check(GinkgoT(), func(t *rapid.T) {
			g := NewWithT(t)
			message := "start" + strings.Repeat(rapid.StringN(1, 5, -1).Draw(t, "text"), rapid.IntRange(0, 1100).Draw(t, "times")) + "end"
			clipped := Clip(message)
			g.Expect(clipped).To(And(HavePrefix("start"), HaveSuffix("end"), Satisfy(utf8.ValidString)))
			g.Expect(len(clipped)).To(BeNumerically("<=", MaxMessageBytes))
			if len(message) <= MaxMessageBytes {
				g.Expect(clipped).To(Equal(message))
			}
		})
	})
})
