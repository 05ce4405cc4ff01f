package ui

import (
	"context"
	"errors"
	"fmt"
	"net/url"

	workv1alpha1 "github.com/karmada-io/api/work/v1alpha1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/claim"
	"github.com/navarch-io/navarch/pkg/internal/hub"
	"github.com/navarch-io/navarch/pkg/internal/names"
	"github.com/navarch-io/navarch/pkg/internal/render"
	"github.com/navarch-io/navarch/pkg/internal/view"
)

type objectPage struct {
	Status *view.Object `json:"status"`
	Cells  []cell       `json:"cells"`
	// Drift is the binding's word on all members. A user who may read Works also has each member's, in Cells.
	Drift *drift `json:"drift,omitempty"`
	// Placement changes when the scheduler's reasons probably have, which are too dear to ask for all the time.
	Placement string `json:"placement"`
}

// asked is the object that a query names.
func asked(s *snapshot, query url.Values) (names.Ref, error) {
	ref := names.Ref{Group: query.Get("group"), Kind: query.Get("kind"), Namespace: query.Get("namespace"), Name: query.Get("name")}
	switch {
	case ref.Kind == "" || ref.Name == "":
		return ref, badRequest{errors.New("name an object by its kind and name")}
	case s.Namespace != "" && ref.Namespace != s.Namespace:
		return ref, badRequest{fmt.Errorf("this dashboard shows only the namespace %s", s.Namespace)}
	case s.Trouble != "":
		return ref, errors.New(s.Trouble)
	}
	return ref, nil
}

func objectView(ctx context.Context, s *snapshot, query url.Values) (any, error) {
	ref, err := asked(s, query)
	if err != nil {
		return nil, err
	}
	mapping, err := s.hub.RESTMapper().RESTMapping(ref.GroupKind())
	if err != nil {
		return nil, err
	}
	binding, _, err := hub.FindBinding(ctx, s.hub, ref)
	if err != nil {
		return nil, err
	}
	report, err := view.ReadObject(ctx, s.hub.api, ref, mapping.GroupVersionKind.Version)
	// A viewer may read a Secret's binding, though not the Secret.
	if apierrors.IsForbidden(err) && binding != nil {
		if report, err = view.OfBinding(binding), nil; claim.MarkOn(binding).Held() {
			report.Policy = claim.MarkOn(binding).String()
		}
	}
	if err != nil {
		return nil, err
	}

	down := unready(s.members)
	page := objectPage{Status: report, Cells: cells(report, down, nil), Placement: fmt.Sprint(report.Policy, down)}
	if binding == nil || report.Binding == nil {
		return page, nil
	}
	page.Placement += fmt.Sprint(binding.Generation, report.Binding.Errors)
	if condition := meta.FindStatusCondition(binding.Status.Conditions, v1alpha1.ConditionDrifted); condition != nil {
		var works workv1alpha1.WorkList
		label := render.BindingIDLabel(binding)
		if err := s.hub.List(ctx, &works, client.MatchingLabels{label: binding.Labels[label]}); err != nil && !apierrors.IsForbidden(err) {
			return nil, err
		}
		page.Drift = &drift{Reason: condition.Reason, Message: condition.Message}
		page.Cells = cells(report, down, driftsOf(works.Items)[client.ObjectKeyFromObject(binding)])
	}
	return page, nil
}

func reasonsView(ctx context.Context, s *snapshot, query url.Values) (any, error) {
	ref, err := asked(s, query)
	if err != nil {
		return nil, err
	}
	return view.Explain(ctx, s.hub.api, ref)
}
