package doctor

import (
	"fmt"
	"slices"
	"strings"

	"github.com/navarch-io/navarch/pkg/internal/command"
	"github.com/navarch-io/navarch/pkg/internal/kube/printer"
)

// Exit codes.
const (
	exitWarnings = 1
	exitErrors   = 2
)

// maxFindings limits the findings that are printed for one check. The output of -o has them all.
const maxFindings = 20

type severity string

const (
	passed severity = "ok"
	// A note says what a check does not cover, and changes no exit code.
	note    severity = "note"
	warning severity = "warning"
	failure severity = "error"
)

func (s severity) rank() int { return slices.Index([]severity{passed, note, warning, failure}, s) }

type report struct {
	Checks []*check `json:"checks"`
}

type check struct {
	Name string `json:"name"`
	// Result is the severity of the worst finding. Notes do not count.
	Result severity `json:"result"`
	// Summary says what was looked at.
	Summary  string    `json:"summary,omitempty"`
	Findings []finding `json:"findings,omitempty"`
}

type finding struct {
	Severity severity `json:"severity"`
	Subject  string   `json:"subject"`
	Message  string   `json:"message"`
	Remedy   string   `json:"remedy"`
}

func (c *check) add(level severity, subject, message, remedy string) {
	c.Findings = append(c.Findings, finding{level, subject, message, remedy})
}

// close sorts the findings with the worst first, and sets the result.
func (c *check) close() *check {
	slices.SortStableFunc(c.Findings, func(a, b finding) int { return b.Severity.rank() - a.Severity.rank() })
	c.Result = passed
	if len(c.Findings) > 0 && c.Findings[0].Severity != note {
		c.Result = c.Findings[0].Severity
	}
	return c
}

func (r report) count(level severity) (n int) {
	for _, c := range r.Checks {
		for _, f := range c.Findings {
			if f.Severity == level {
				n++
			}
		}
	}
	return n
}

func (r report) exit() error {
	switch {
	case r.count(failure) > 0:
		return command.Exit{Code: exitErrors}
	case r.count(warning) > 0:
		return command.Exit{Code: exitWarnings}
	}
	return nil
}

func printReport(out printer.Table, r report) {
	for _, c := range r.Checks {
		fmt.Fprintln(out, strings.TrimSpace(fmt.Sprintf("%-8s %-13s %s", c.Result, c.Name, printer.Plain(c.Summary))))
		for _, f := range c.Findings[:min(len(c.Findings), maxFindings)] {
			fmt.Fprintf(out, "  - %s: %s: %s\n    %s\n", f.Severity, printer.Plain(f.Subject), printer.Plain(f.Message), printer.Plain(f.Remedy))
		}
		if more := len(c.Findings) - maxFindings; more > 0 {
			fmt.Fprintf(out, "  and %d more, which -o yaml lists\n", more)
		}
	}
	fmt.Fprintf(out, "\nErrors: %d. Warnings: %d.\n", r.count(failure), r.count(warning))
}
