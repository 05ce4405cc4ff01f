package diff

import (
	"errors"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/kube/printer"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/report/view"
)

// unreached reports the drift that the hub has recorded for a member that cannot be reached, such as one behind NAT.
func unreached(member string, all []view.Wanted, err error) *view.Comparison {
	r := &view.Comparison{Problems: []view.NotCompared{{Member: member, Message: err.Error()}}}
	for _, w := range all {
		if drifted := meta.FindStatusCondition(w.Work.Status.Conditions, v1alpha1.ConditionDrifted); drifted != nil && strings.Contains(drifted.Message, w.Ref.String()) {
			r.Differences = append(r.Differences, view.Difference{Member: member, Object: w.Ref.String(), Cause: view.CauseDrift, Note: "as last reported, " + drifted.Message})
		}
	}
	return r
}

func printComparison(out printer.Table, r *view.Comparison) {
	for i, d := range r.Differences {
		if i > 0 {
			out.Row()
		}
		fmt.Fprintln(out, printer.Plain(fmt.Sprintf("# %s in %s: %s", d.Object, d.Member, d.Note)))
		printer.Lines(out, d.Diff)
	}
	if len(r.Differences)+len(r.Problems) == 0 {
		fmt.Fprintf(out, "No differences. Copies compared: %d.\n", r.Compared)
	}
}

func failure(r *view.Comparison) (err error) {
	for _, p := range r.Problems {
		what := p.Member
		if p.Object != "" {
			what = p.Object + " in " + p.Member
		}
		err = errors.Join(err, errors.New(printer.Plain(what+" was not compared: "+p.Message)))
	}
	return err
}
