package metrics

import "github.com/prometheus/client_golang/prometheus"

// RemovalsHeld lets an alert reach someone before the brake releases the removals.
var RemovalsHeld = factory.NewGaugeVec(prometheus.GaugeOpts{
	Name: "navarch_removals_held", Help: "Objects whose removal from the member the brake holds. Absent while it holds none.",
}, []string{member})
