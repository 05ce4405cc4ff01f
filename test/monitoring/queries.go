// Package monitoring reads the queries of the Grafana dashboard and the alert rules, for tests.
package monitoring

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"

	"sigs.k8s.io/yaml"
)

// Query is a panel's or an alert's.
type Query struct {
	// Name is the panel's title, or the alert's name.
	Name  string
	Alert bool
	Expr  string
	// Text is the legend or the summary, which can name labels.
	Text string
}

// Queries returns all that the files in dir have.
func Queries(dir string) ([]Query, error) {
	var board struct {
		Panels []struct {
			Title   string
			Targets []struct{ Expr, LegendFormat string }
		}
	}
	var file struct {
		Groups []struct {
			Rules []struct {
				Alert, Expr string
				Annotations struct{ Summary string }
			}
		}
	}
	dashboard, dashboardErr := os.ReadFile(filepath.Join(dir, "grafana.json"))
	alerts, alertsErr := os.ReadFile(filepath.Join(dir, "alerts.yaml"))
	err := errors.Join(dashboardErr, alertsErr, json.Unmarshal(dashboard, &board), yaml.Unmarshal(alerts, &file))
	var all []Query
	for _, panel := range board.Panels {
		for _, target := range panel.Targets {
			all = append(all, Query{Name: panel.Title, Expr: target.Expr, Text: target.LegendFormat})
		}
	}
	for _, group := range file.Groups {
		for _, rule := range group.Rules {
			all = append(all, Query{Name: rule.Alert, Alert: true, Expr: rule.Expr, Text: rule.Annotations.Summary})
		}
	}
	return all, err
}
