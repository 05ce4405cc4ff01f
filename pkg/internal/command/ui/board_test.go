package ui

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

var _ = Describe("The board", func() {
	var b *board
	BeforeEach(func() { b = &board{wanted: make(chan struct{}, 1)} })

	It("gives a snapshot that the hub has just confirmed as live", func() {
		b.publish(snapshot{confirmed: time.Now()})
		Expect(b.current().Trouble).To(BeEmpty())
	})

	It("gives an older one as out of date, though no request has failed yet", func() {
		confirmed := time.Now().Add(-9 * time.Second)
		b.publish(snapshot{confirmed: confirmed, rows: make([]row, 1)})
		s := b.current()
		Expect(s.Trouble).To(Equal("the hub has not answered since " + confirmed.Format(time.TimeOnly)))
		Expect(s.rows).To(HaveLen(1))
	})

	It("gives a page that comes back after an hour a new one", func() {
		b.publish(snapshot{confirmed: time.Now().Add(-time.Hour)})
		go func() {
			<-b.wanted
			b.publish(snapshot{confirmed: time.Now(), rows: make([]row, 2)})
		}()
		s := b.current()
		Expect(s.Trouble).To(BeEmpty())
		Expect(s.rows).To(HaveLen(2))
	})
})
