package unjoin

import (
	"context"
	"errors"
	"fmt"
	"slices"

	workv1alpha1 "github.com/karmada-io/api/work/v1alpha1"
	workv1alpha2 "github.com/karmada-io/api/work/v1alpha2"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/cluster/access"
	"github.com/navarch-io/navarch/pkg/internal/hub"
	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/interpreter"
	"github.com/navarch-io/navarch/pkg/internal/kube/printer"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/claim/dependency"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/claim/dependency/order"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/claim/volume"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/place/removal"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/render"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/report/view"
)

// announce says what becomes of each delivered object. replaced names those that other members take over.
func (u *unjoining) announce(ctx context.Context, works []*workv1alpha1.Work, replaced []string, down error) error {
	if down != nil {
		state := "cannot be reached"
		if errors.Is(down, errPaused) {
			state = "is paused"
		}
		fmt.Fprintf(u.out, "%s %s, so the objects of its %d Works stay in it.\n", u.name, state, len(works))
		return nil
	}
	elsewhere, err := u.elsewhere(ctx, replaced)
	if err != nil {
		return err
	}
	volumes, err := u.keptClaims(ctx)
	if err != nil {
		return err
	}
	var toDelete, staying []string
	for _, work := range works {
		for _, node := range order.Nodes(work) {
			name := printer.Plain(node.Ref.String())
			switch {
			case volume.Stores(node.Ref.GroupKind()):
				volumes = append(volumes, name)
			case u.keep || ptr.Deref(work.Spec.PreserveResourcesOnDeletion, false) || interpreter.HoldsOthers(node.Ref.GroupKind()):
				staying = append(staying, name)
			case elsewhere.Has(node.Ref):
				toDelete = append(toDelete, name)
			default:
				toDelete = append(toDelete, name+" (last copy)")
			}
			if claims := volume.OwnClaims(work); claims != "" {
				volumes = append(volumes, printer.Plain("the claims of "+node.Ref.String()+": "+claims))
			}
		}
	}
	if len(toDelete) == 0 {
		fmt.Fprintf(u.out, "No delivered object will be deleted from %s.\n", u.name)
	}
	u.list("To be deleted from "+u.name, slices.Sorted(slices.Values(toDelete)))
	u.list("To stay in "+u.name+", no longer managed", slices.Sorted(slices.Values(staying)))
	u.list("Volumes to be kept in "+u.name+" if they are bound; their data is not copied", slices.Sorted(slices.Values(volumes)))
	return nil
}

// keptClaims names the claims that the member made for workloads which have moved away. They have no Work.
func (u *unjoining) keptClaims(ctx context.Context) ([]string, error) {
	var member v1alpha1.Member
	err := u.hub.Get(ctx, client.ObjectKey{Namespace: names.ExecutionNamespace(u.name), Name: u.name}, &member)
	if apierrors.IsForbidden(err) {
		// Unjoin needs no right to read Members, and it leaves these claims alone whether or not it can name them.
		return nil, nil
	}
	var claims []string
	for _, claim := range member.Status.KeptClaims {
		claims = append(claims, printer.Plain(names.NewRef(interpreter.PersistentVolumeClaim, claim.Namespace, claim.Name).String()))
	}
	return claims, client.IgnoreNotFound(err)
}

// elsewhere finds the objects that another member has, or is about to get.
func (u *unjoining) elsewhere(ctx context.Context, replaced []string) (sets.Set[names.Ref], error) {
	bindings, err := hub.ListBindings(ctx, u.hub)
	if err != nil {
		return nil, err
	}
	found, moving := sets.New[names.Ref](), sets.New[client.ObjectKey]()
	for _, binding := range bindings {
		if slices.Contains(replaced, printer.Plain(names.TemplateOf(binding.Spec.Resource).String())) {
			moving.Insert(client.ObjectKeyFromObject(binding))
		}
	}
	for _, binding := range bindings {
		follows := slices.ContainsFunc(binding.Spec.RequiredBy, func(entry workv1alpha2.BindingSnapshot) bool { return moving.Has(dependency.KeyOf(entry)) })
		if follows || moving.Has(client.ObjectKeyFromObject(binding)) || removal.Elsewhere(binding, u.name) {
			found.Insert(names.TemplateOf(binding.Spec.Resource))
		}
	}
	unbound, err := view.UnboundWorks(ctx, u.hub)
	if err != nil {
		return nil, err
	}
	for _, work := range unbound {
		if work.Namespace != names.ExecutionNamespace(u.name) && work.DeletionTimestamp.IsZero() {
			for _, node := range order.Nodes(work) {
				found.Insert(node.Ref)
			}
		}
	}
	return found, nil
}

func (u *unjoining) announceAccount(account access.Account) {
	if u.member != nil {
		fmt.Fprintf(u.out, "Also to be deleted, if join made them and no other hub uses them: %s\n", account)
	}
}

func contents(works []*workv1alpha1.Work) []string {
	var objects []string
	for _, work := range works {
		for _, raw := range work.Spec.Workload.Manifests {
			if manifest, err := render.Parse(raw); err == nil {
				objects = append(objects, printer.Plain(names.RefOf(manifest).String()))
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
