package schedule

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// Code is the kind of a rejection.
type Code int

// Why a member is passed over.
const (
	Leaving Code = iota + 1
	OutsideAffinity
	Tainted
	LacksAPI
	// Failed means that the check itself broke. Its error is the Detail.
	Failed
)

// Rejection is why one member does not fit.
type Rejection struct {
	Code   Code
	Detail string
}

// phrase completes a sentence whose subject is count members.
func (r Rejection) phrase(count int) string {
	forms := map[Code][2]string{
		Leaving:         {"is leaving", "are leaving"},
		OutsideAffinity: {"is outside the cluster affinity", "are outside the cluster affinity"},
		Tainted:         {"is tainted", "are tainted"},
		LacksAPI:        {"lacks", "lack"},
		Failed:          {"could not be checked:", "could not be checked:"},
	}[r.Code]
	return strings.TrimSpace(forms[min(count, 2)-1] + " " + r.Detail)
}

// Message explains the decision, as in "0 of 3 members fit: 2 are tainted gpu:NoSchedule (a, b), 1 is leaving (c)".
// For one that fits it leaves out the size of the fleet and the members that were never wanted, so that
// it does not change, and cost a write, whenever some other member comes or goes.
func (d Decision) Message() string {
	groups := map[Rejection][]string{}
	for _, name := range slices.Sorted(maps.Keys(d.Rejected)) {
		if rejection := d.Rejected[name]; !d.Fits || rejection.Code == LacksAPI || rejection.Code == Failed {
			groups[rejection] = append(groups[rejection], name)
		}
	}
	var parts []string
	for _, rejection := range slices.SortedFunc(maps.Keys(groups), func(a, b Rejection) int {
		return cmp.Or(cmp.Compare(len(groups[b]), len(groups[a])), cmp.Compare(a.Code, b.Code), cmp.Compare(a.Detail, b.Detail))
	}) {
		members := groups[rejection]
		listed := strings.Join(members[:min(len(members), 3)], ", ")
		if len(members) > 3 {
			listed += ", …"
		}
		parts = append(parts, fmt.Sprintf("%d %s (%s)", len(members), rejection.phrase(len(members)), listed))
	}
	reasons := strings.Join(parts, ", ")

	switch {
	case d.Fits && reasons == "":
		return "placed"
	case d.Fits:
		return "placed, but " + reasons
	case d.Members == 0:
		return "0 of 0 members fit: join one with `navarch join`"
	case len(d.Shares) > 0:
		reasons += "; the last placement is kept"
	}
	return fmt.Sprintf("0 of %d members fit: %s", d.Members, reasons)
}
