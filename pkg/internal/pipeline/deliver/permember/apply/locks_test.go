package apply

import (
	"context"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/navarch-io/navarch/pkg/internal/hub/names"
)

var _ = Describe("Object locks", func() {
	base, other := names.Ref{Kind: "ConfigMap", Name: "base"}, names.Ref{Kind: "ConfigMap", Name: "other"}
	ended, end := context.WithCancel(context.Background())
	end()

	It("let a deletion through once every apply that depends on the object has finished", func(ctx SpecContext) {
		var locks objectLocks
		first, err := locks.lockPrerequisites(ctx, []names.Ref{base, base})
		Expect(err).NotTo(HaveOccurred())
		second, err := locks.lockPrerequisites(ctx, []names.Ref{base})
		Expect(err).NotTo(HaveOccurred())
		Expect(locks.lockForDeletion(ended, other)).Error().NotTo(HaveOccurred())

		locked := make(chan error, 1)
		go func() {
			_, err := locks.lockForDeletion(ctx, base)
			locked <- err
		}()
		first()
		Expect(locks.lockForDeletion(ended, base)).Error().To(MatchError(context.Canceled))
		Expect(locked).NotTo(Receive())
		second()
		Eventually(ctx, locked).Should(Receive(Succeed()))
	})

	It("stop waiting for a deletion when the context ends, and then hold nothing", func(ctx SpecContext) {
		var locks objectLocks
		Expect(locks.lockForDeletion(ctx, base)).Error().NotTo(HaveOccurred())
		Expect(locks.lockPrerequisites(ended, []names.Ref{other, base})).Error().To(MatchError(context.Canceled))
		Expect(locks.lockForDeletion(ended, other)).Error().NotTo(HaveOccurred())
	})
})
