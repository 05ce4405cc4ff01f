package metrics

import "github.com/prometheus/client_golang/prometheus"

// Rollouts lets an alert report an object whose members do not run its current template.
var Rollouts = factory.NewGaugeVec(prometheus.GaugeOpts{
	Name: "navarch_rollouts", Help: "Staged objects, by the phase of their latest rollout.",
}, []string{"phase"})
