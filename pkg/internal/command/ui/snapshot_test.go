package ui

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

var _ = Describe("The refresher", func() {
	var rf *refresher
	BeforeEach(func() { rf = &refresher{wanted: make(chan struct{}, 1)} })

	It("gives a snapshot that the hub has just confirmed as live", func() {
		rf.publish(snapshot{confirmed: time.Now()})
		Expect(rf.current().Trouble).To(BeEmpty())
	})

	It("gives an older one as out of date, though no request has failed yet", func() {
		confirmed := time.Now().Add(-9 * time.Second)
		rf.publish(snapshot{confirmed: confirmed, rows: make([]row, 1)})
		s := rf.current()
		Expect(s.Trouble).To(Equal("the hub has not answered since " + confirmed.Format(time.TimeOnly)))
		Expect(s.rows).To(HaveLen(1))
	})

	It("gives a page that comes back after an hour a new one", func() {
		rf.publish(snapshot{confirmed: time.Now().Add(-time.Hour)})
		go func() {
			<-rf.wanted
			rf.publish(snapshot{confirmed: time.Now(), rows: make([]row, 2)})
		}()
		s := rf.current()
		Expect(s.Trouble).To(BeEmpty())
		Expect(s.rows).To(HaveLen(2))
	})
})
