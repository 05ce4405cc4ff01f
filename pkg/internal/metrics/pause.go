package metrics

import "github.com/prometheus/client_golang/prometheus"

// MemberPaused is there so that a pause which has been forgotten can raise an alert.
var MemberPaused = factory.NewGaugeVec(prometheus.GaugeOpts{
	Name: "navarch_member_paused", Help: "1 while writes to the member are stopped, else 0.",
}, []string{member})
