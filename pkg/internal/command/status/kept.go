package status

import (
	"context"
	"fmt"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/interpret"
	"github.com/navarch-io/navarch/pkg/internal/names"
	"github.com/navarch-io/navarch/pkg/internal/server"
)

// Kept is a claim or volume that stays in a member only for its data.
type Kept struct {
	Object string `json:"object"`
	Member string `json:"member"`
	// For names the workload that the member made the claim for. It is empty for one that has a template.
	For string `json:"for,omitempty"`
}

// addKeptClaims lists the claims that members made for workloads which have moved away.
func (r *Fleet) addKeptClaims(ctx context.Context, api *server.Server) error {
	var members v1alpha1.MemberList
	if err := api.List(ctx, &members); err != nil {
		return ignoreForbidden(err)
	}
	for _, member := range members.Items {
		for _, claim := range member.Status.KeptClaims {
			if r.Namespace == "" || r.Namespace == claim.Namespace {
				ref := names.NewRef(interpret.PersistentVolumeClaim, claim.Namespace, claim.Name)
				r.Kept = append(r.Kept, Kept{Object: ref.String(), Member: member.Name, For: claim.Workload})
			}
		}
	}
	return nil
}

func (r *Fleet) printKept(row func(cells ...string)) {
	if len(r.Kept) == 0 {
		return
	}
	row()
	row(fmt.Sprintf("Kept for their data: %d. Each is used again if its workload returns. To remove one, delete it in its member.", len(r.Kept)))
	row()
	row("OBJECT", "MEMBER", "MADE FOR")
	for _, kept := range r.Kept[:min(len(r.Kept), maxProblems)] {
		row(kept.Object, kept.Member, kept.For)
	}
	if more := len(r.Kept) - maxProblems; more > 0 {
		row(fmt.Sprintf("… and %d more: narrow it with -n, or list all with -o yaml", more))
	}
}
