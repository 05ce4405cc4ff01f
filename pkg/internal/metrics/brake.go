package metrics

import "github.com/prometheus/client_golang/prometheus"

// RemovalsHeld is there so that an alert reaches someone before the brake lets go.
var RemovalsHeld = factory.NewGaugeVec(prometheus.GaugeOpts{
	Name: "navarch_removals_held", Help: "Objects whose removal from the member the brake holds. Absent while it holds none.",
}, []string{member})
