package unjoin

import (
	"errors"
	"fmt"
	"slices"

	workv1alpha1 "github.com/karmada-io/api/work/v1alpha1"
	"k8s.io/utils/ptr"

	"github.com/navarch-io/navarch/pkg/internal/access"
	"github.com/navarch-io/navarch/pkg/internal/command"
	"github.com/navarch-io/navarch/pkg/internal/interpret"
	"github.com/navarch-io/navarch/pkg/internal/names"
	"github.com/navarch-io/navarch/pkg/internal/render"
)

func (u *unjoining) announce(works []*workv1alpha1.Work, down error) {
	if down != nil {
		state := "cannot be reached"
		if errors.Is(down, errPaused) {
			state = "is paused"
		}
		fmt.Fprintf(u.out, "%s %s, so the objects of its %d Works stay in it.\n", u.name, state, len(works))
		return
	}
	stays := func(work *workv1alpha1.Work, ref names.Ref) bool {
		return u.keep || ptr.Deref(work.Spec.PreserveResourcesOnDeletion, false) || interpret.HoldsOthers(ref.GroupKind())
	}
	doomed := contents(works, func(work *workv1alpha1.Work, ref names.Ref) bool { return !stays(work, ref) })
	if len(doomed) == 0 {
		fmt.Fprintf(u.out, "No delivered object will be deleted from %s.\n", u.name)
	}
	u.list("To be deleted from "+u.name, doomed)
	u.list("To stay in "+u.name+", no longer managed", contents(works, stays))
}

func (u *unjoining) announceAccount(account access.Account) {
	if u.member != nil {
		fmt.Fprintf(u.out, "Also to be deleted, if join made them and no other hub uses them: %s\n", account)
	}
}

func contents(works []*workv1alpha1.Work, include func(*workv1alpha1.Work, names.Ref) bool) []string {
	var objects []string
	for _, work := range works {
		for _, raw := range work.Spec.Workload.Manifests {
			if manifest, err := render.Parse(raw); err == nil && include(work, names.RefOf(manifest)) {
				objects = append(objects, command.Plain(names.RefOf(manifest).String()))
			}
		}
	}
	slices.Sort(objects)
	return objects
}

func (u *unjoining) list(title string, objects []string) {
	if len(objects) > 0 {
		fmt.Fprintf(u.out, "%s (%d):\n", title, len(objects))
	}
	for _, object := range objects {
		fmt.Fprintln(u.out, " ", object)
	}
}
