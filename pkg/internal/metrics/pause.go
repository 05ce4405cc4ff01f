package metrics

import "github.com/prometheus/client_golang/prometheus"

// MemberPaused lets an alert report a pause that someone has forgotten.
var MemberPaused = factory.NewGaugeVec(prometheus.GaugeOpts{
	Name: "navarch_member_paused", Help: "1 while writes to the member are stopped, else 0.",
}, []string{member})
