package server

import (
	"context"
	"fmt"
	"strings"

	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Right is a permission that a command needs.
type Right = authorizationv1.ResourceAttributes

// Rights returns one Right for each verb on a resource.
func Rights(on Right, verbs ...string) []Right {
	rights := make([]Right, len(verbs))
	for i, verb := range verbs {
		rights[i] = on
		rights[i].Verb = verb
	}
	return rights
}

// Lacking returns the rights that the credentials do not have.
func (s *Server) Lacking(ctx context.Context, rights ...Right) (missing []Right, err error) {
	for _, right := range rights {
		review, err := s.Typed.AuthorizationV1().SelfSubjectAccessReviews().Create(ctx,
			&authorizationv1.SelfSubjectAccessReview{Spec: authorizationv1.SelfSubjectAccessReviewSpec{ResourceAttributes: &right}}, metav1.CreateOptions{})
		if err != nil {
			return nil, s.Explain(err)
		}
		if !review.Status.Allowed {
			missing = append(missing, right)
		}
	}
	return missing, nil
}

// Require fails if a right is missing. Commands call it before their first write, so that a refusal leaves nothing half done.
func (s *Server) Require(ctx context.Context, rights ...Right) error {
	lacking, err := s.Lacking(ctx, rights...)
	if len(lacking) == 0 {
		return err
	}
	var missing []string
	for _, right := range lacking {
		missing = append(missing, strings.TrimSuffix(right.Verb+" "+right.Resource+"/"+right.Subresource, "/"))
	}
	return fmt.Errorf("on %s these credentials are forbidden to %s: use an administrator's, through %s", s.Role.Name, strings.Join(missing, ", "), s.Role.Flags)
}
