package diff

import (
	"errors"
	"fmt"
	"io"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/printer"
)

// Why a copy differs.
const (
	causeDrift     = "Drift"
	causeBehind    = "Behind"
	causePending   = "Pending"
	causeMissing   = "Missing"
	causeUnmanaged = "Unmanaged"
)

type report struct {
	// Compared counts copies, whether or not they differ.
	Compared    int          `json:"compared"`
	Differences []difference `json:"differences"`
	Problems    []problem    `json:"problems,omitempty"`
}

type difference struct {
	Member string  `json:"member"`
	Object string  `json:"object"`
	Cause  string  `json:"cause"`
	Note   string  `json:"note"`
	Fields []field `json:"fields,omitempty"`
	Diff   string  `json:"diff,omitempty"`
}

type field struct {
	Path    string `json:"path"`
	Manager string `json:"manager,omitempty"`
	Removed bool   `json:"removed,omitempty"`
}

// problem is what could not be compared: a member, or one object in it.
type problem struct {
	Member  string `json:"member"`
	Object  string `json:"object,omitempty"`
	Message string `json:"message"`
}

// unreached has what the hub knows of a member that cannot be asked, such as one behind NAT.
func unreached(member string, all []wanted, err error) *report {
	r := &report{Problems: []problem{{Member: member, Message: err.Error()}}}
	for _, w := range all {
		if drifted := meta.FindStatusCondition(w.work.Status.Conditions, v1alpha1.ConditionDrifted); drifted != nil && strings.Contains(drifted.Message, w.ref.String()) {
			r.Differences = append(r.Differences, difference{Member: member, Object: w.ref.String(), Cause: causeDrift, Note: "as last reported, " + drifted.Message})
		}
	}
	return r
}

func (r *report) add(other *report) {
	r.Compared += other.Compared
	r.Differences, r.Problems = append(r.Differences, other.Differences...), append(r.Problems, other.Problems...)
}

func (r *report) print(out io.Writer) error {
	var text strings.Builder
	for i, d := range r.Differences {
		if i > 0 {
			text.WriteString("\n")
		}
		fmt.Fprintln(&text, printer.Plain(fmt.Sprintf("# %s in %s: %s", d.Object, d.Member, d.Note)))
		for line := range strings.Lines(d.Diff) {
			fmt.Fprintln(&text, printer.Plain(strings.TrimSuffix(line, "\n")))
		}
	}
	if len(r.Differences)+len(r.Problems) == 0 {
		fmt.Fprintf(&text, "No differences. Copies compared: %d.\n", r.Compared)
	}
	_, err := io.WriteString(out, text.String())
	return err
}

func (r *report) failure() (err error) {
	for _, p := range r.Problems {
		what := p.Member
		if p.Object != "" {
			what = p.Object + " in " + p.Member
		}
		err = errors.Join(err, errors.New(printer.Plain(what+" was not compared: "+p.Message)))
	}
	return err
}
