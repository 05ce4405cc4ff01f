package metrics

import "github.com/prometheus/client_golang/prometheus"

// Failover's metrics.
var (
	Evictions = factory.NewCounterVec(prometheus.CounterOpts{
		Name: "navarch_evictions_total", Help: "Copies that failover or failback has moved out of a member, by the task's reason.",
	}, []string{"reason"})
	EvictionsWaiting = factory.NewGauge(prometheus.GaugeOpts{
		Name: "navarch_evictions_waiting", Help: "Objects that the eviction rate holds back.",
	})
	FailoverStopped = factory.NewGauge(prometheus.GaugeOpts{
		Name: "navarch_failover_stopped", Help: "1 while most members look down, so that nothing is evicted from them, else 0.",
	})
)
