package render

import (
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/claim"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/render/override"
)

// Revision is a template's content with its overrides. It is never changed once made.
type Revision struct {
	content   *unstructured.Unstructured
	overrides []*override.Policy
	// generation is that of the template that it was taken from, and past is set if the template has moved on.
	generation int64
	past       bool
	// Hash leaves out the replica count and our marks. A Copy that overrides have changed has its own.
	Hash string
	// TemplateHash changes with every edit that a user makes, scaling included, and with no other.
	TemplateHash string
}

// NewRevision takes a copy of a template's content.
func NewRevision(template *unstructured.Unstructured) (Revision, error) {
	content, err := claim.ContentOf(template)
	return Revision{content: content.Object, generation: template.GetGeneration(), Hash: content.Hash, TemplateHash: content.TemplateHash}, err
}

// With returns the revision with those of the policies that match its template.
func (r Revision) With(template *unstructured.Unstructured, policies []*override.Policy) Revision {
	r.overrides = nil
	if len(policies) > 0 {
		r.overrides = override.Select(names.RefOf(template), template.GetLabels(), policies)
	}
	return r
}
