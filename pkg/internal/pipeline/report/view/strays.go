package view

import (
	"context"
	"fmt"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/interpreter"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/claim/volume"
)

// Stray is a copy that has this hub's marks, and no Work.
type Stray struct {
	Member, Object string
	// Message says what is wrong, and Next how to remove the copy.
	Message, Next string
}

// ReadStrays lists the strays that the members have reported. The scope is an object, a namespace or, if it is empty, everything.
func ReadStrays(ctx context.Context, api client.Reader, scope names.Ref) ([]Stray, error) {
	var members v1alpha1.MemberList
	err := api.List(ctx, &members)
	return straysOf(members.Items, scope), err
}

func straysOf(members []v1alpha1.Member, scope names.Ref) (strays []Stray) {
	for _, member := range members {
		report := member.Status.Strays
		if report == nil || member.Namespace != names.ExecutionNamespace(member.Name) {
			continue
		}
		for _, object := range report.Objects {
			if ref := names.OfStray(object); within(scope, ref) {
				strays = append(strays, describeStray(member.Name, ref, object.Deleting))
			}
		}
		if more := int(report.Count) - len(report.Objects); more > 0 && scope == (names.Ref{}) {
			strays = append(strays, Stray{
				Member: member.Name, Object: fmt.Sprintf("%d more objects", more), Message: "each has no Work, and the member's list of such copies is full",
				Next: "remove the copies that are listed, and look again",
			})
		}
	}
	return strays
}

func describeStray(member string, ref names.Ref, deleting bool) Stray {
	if deleting {
		return Stray{
			Member: member, Object: ref.String(), Message: "it was deleted, but is still in the member",
			Next: fmt.Sprintf("run `kubectl --context %s get %s -o yaml`, and check the controllers of its finalizers", member, arguments(ref)),
		}
	}
	stray := Stray{
		Member: member, Object: ref.String(), Message: "this hub sent it, but it has no Work, so nothing updates or removes it",
		Next: fmt.Sprintf("to remove it, run `kubectl --context %s delete %s`; to keep it, remove its label `%s`", member, arguments(ref), names.ManagedLabel),
	}
	if kind := ref.GroupKind(); volume.Stores(kind) || interpreter.HoldsOthers(kind) {
		stray.Message += "; deleting it also deletes what it holds"
	}
	return stray
}
