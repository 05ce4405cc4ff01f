package view

import (
	"context"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/hub/server"
	"github.com/navarch-io/navarch/pkg/internal/interpreter"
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
				ref := names.NewRef(interpreter.PersistentVolumeClaim, claim.Namespace, claim.Name)
				r.Kept = append(r.Kept, Kept{Object: ref.String(), Member: member.Name, For: claim.Workload})
			}
		}
	}
	return nil
}
