package metrics

import (
	"cmp"
	"regexp"
	"strings"
	"sync"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/apimachinery/pkg/util/sets"
)

const (
	// maxDriftSeries limits the series of one member, because anyone who can write there chooses the fields and manager names.
	maxDriftSeries = 200
	maxLabelBytes  = 128
)

var (
	drifts = factory.NewCounterVec(prometheus.CounterOpts{
		Name: "navarch_drift_total", Help: "Fields of delivered objects that were changed in a member, by the field manager that changed them.",
	}, []string{member, "kind", "field", "manager"})
	driftedWorks = factory.NewGaugeVec(prometheus.GaugeOpts{
		Name: "navarch_drifted_works", Help: "Works with the Drifted condition, by its reason: Reported, Unrepaired or Fight.",
	}, []string{member, "reason"})

	listItem = regexp.MustCompile(`\[("(\\.|[^"\\])*"|[^\]"])*\]`)
)

// Drift is one member's drift series. It is safe for concurrent use.
type Drift struct {
	Member string

	mu     sync.Mutex
	series sets.Set[[3]string]
}

// Count counts one changed field. manager may be empty.
func (d *Drift) Count(kind, field, manager string) {
	clip := func(value string) string { return strings.ToValidUTF8(value[:min(len(value), maxLabelBytes)], "") }
	labels := [3]string{kind, clip(listItem.ReplaceAllString(field, "[]")), clip(cmp.Or(manager, "unknown"))}
	d.mu.Lock()
	if d.series == nil {
		d.series = sets.New[[3]string]()
	}
	if d.series.Len() < maxDriftSeries {
		d.series.Insert(labels)
	} else if !d.series.Has(labels) {
		labels = [3]string{"other", "other", "other"}
	}
	d.mu.Unlock()
	drifts.WithLabelValues(d.Member, labels[0], labels[1], labels[2]).Inc()
}

// Move counts a Work under another reason. An empty reason means no drift.
func (d *Drift) Move(from, to string) {
	if from != "" && from != to {
		driftedWorks.WithLabelValues(d.Member, from).Dec()
	}
	if to != "" && from != to {
		driftedWorks.WithLabelValues(d.Member, to).Inc()
	}
}

// Forget drops the series. Call it when the member's controllers stop.
func (d *Drift) Forget() {
	drifts.DeletePartialMatch(prometheus.Labels{member: d.Member})
	driftedWorks.DeletePartialMatch(prometheus.Labels{member: d.Member})
}
