package metrics

import "github.com/prometheus/client_golang/prometheus"

// Rollouts is there so that an object whose members do not run its template can raise an alert.
var Rollouts = factory.NewGaugeVec(prometheus.GaugeOpts{
	Name: "navarch_rollouts", Help: "Staged objects, by the phase of their latest rollout.",
}, []string{"phase"})
