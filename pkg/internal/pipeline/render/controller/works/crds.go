package works

import (
	"fmt"
	"time"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/hub"
	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/interpreter"
	"github.com/navarch-io/navarch/pkg/internal/interpreter/registry"
	"github.com/navarch-io/navarch/pkg/internal/kube/dynamiccache"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/claim"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/claim/dependency/order"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/render"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/render/rollout"
)

// maxCRDWait is how long one version of a CRD may delay the workloads of a member. One that never gets a Work must not stop them all.
const maxCRDWait = 30 * time.Second

// crdVersion is a version of a CRD. The generation does not cover its metadata.
type crdVersion struct {
	uid             types.UID
	resourceVersion string
}

// crdDelivery is the way of a CRD's content to a member.
type crdDelivery struct{ hash, member string }

// sentCRD is a CRD that a policy sends to members.
type sentCRD struct {
	ref    names.Ref
	policy *claim.Policy
	hash   string
}

// delayingCRDs makes a workload's new content wait for the Works of the CRDs that are on their way to its member.
// CRDs are large, so an operator would overtake them. The member then applies the Works in the right order.
func (l *lookups) delayingCRDs(member string) (*names.Blocked, error) {
	if l.in.FailingOver || !order.RunsPods(l.in.Ref().GroupKind()) {
		return nil, nil
	}
	crds, err := l.crds()
	if err != nil {
		return nil, err
	}
	for _, crd := range crds {
		switch behind, err := l.crdBehind(crd, member); {
		case err != nil:
			return nil, err
		case behind && l.c.crdWaits.Start(crdDelivery{crd.hash, member}, l.c.Hub.Clock.Now()) < maxCRDWait:
			return &names.Blocked{Reason: render.ReasonPrerequisite, Message: fmt.Sprintf("waiting for the Work of %s to have its current version", crd.ref)}, nil
		case !behind:
			l.c.crdWaits.Stop(crdDelivery{crd.hash, member}, l.c.Hub.Clock.Now())
		}
	}
	return nil, nil
}

// crdBehind reports whether a member is about to get a version of a CRD that its Work does not have yet.
func (l *lookups) crdBehind(crd sentCRD, member string) (bool, error) {
	l.await(crd.ref)
	wanted := meantFor(&crd.policy.Spec.Placement, l.in.Members[member].Cluster)
	bindings, err := l.c.Hub.Bindings.OfTemplate(l.ctx, crd.ref)
	for _, binding := range bindings {
		key := client.ObjectKeyFromObject(binding)
		l.await(progressOf(key))
		if !names.IsTarget(&binding.Spec, member) {
			continue
		}
		if unwritten, _ := l.c.Outcomes.Unwritten.Get(key); unwritten.Reasons[member] != "" {
			return false, nil
		}
		works, err := hub.WorksOf(l.ctx, l.c.Hub.Cache, key)
		work := works[member]
		return work == nil || work.Annotations[v1alpha1.TemplateHashAnnotation] != crd.hash && !rollout.HeldBack(work), err
	}
	return wanted, err
}

// findSentCRDs leaves out a CRD whose claim is blocked, and one under a Lazy policy, which may never take effect.
func (l *lookups) findSentCRDs() (sent []sentCRD, err error) {
	// This cache is always there. The one of templates starts only when a policy names the kind.
	var all apiextensionsv1.CustomResourceDefinitionList
	if err := l.c.Hub.Cache.List(l.ctx, &all, client.UnsafeDisableDeepCopy); err != nil {
		return nil, err
	}
	for _, crd := range hub.Pointers(all.Items) {
		ref := names.NewRef(interpreter.CRD, "", crd.Name)
		if !crd.DeletionTimestamp.IsZero() || claim.Ineligible(ref, crd, l.c.Hub.RunsWorkloads()) != "" {
			continue
		}
		policies, err := l.c.Hub.Policies.For(l.ctx, ref)
		if err != nil {
			return nil, err
		} else if len(policies) == 0 {
			continue
		}
		_, template, err := l.c.Templates.Get(l.ctx, ref)
		if registry.IsTransient(err) {
			return nil, err
		} else if template == nil || claim.OwnBlock(template) != nil {
			continue
		}
		policy := claim.Decide(claim.Template{Ref: ref, Versions: l.c.Templates.Versions(interpreter.CRD), Labels: template.Labels}, claim.MarkOn(template).Policy, policies)
		if policy == nil || claim.Lazy(policy) {
			continue
		}
		hash, err := l.c.hashOf(template)
		if err != nil {
			return nil, err
		}
		sent = append(sent, sentCRD{ref, policy, hash})
	}
	return sent, nil
}

// hashOf returns a CRD's TemplateHash. Computing it again for each workload would cost more than rendering the workload.
func (c *Controller) hashOf(crd *dynamiccache.Object) (string, error) {
	version := crdVersion{crd.UID, crd.ResourceVersion}
	if hash, known := c.crdHashes.Get(version); known {
		return hash.(string), nil
	}
	content, err := claim.ContentOf(crd.Unpack())
	if err == nil {
		c.crdHashes.Add(version, content.TemplateHash)
	}
	return content.TemplateHash, err
}
