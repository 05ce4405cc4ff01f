package doctor

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	policyv1alpha1 "github.com/karmada-io/api/policy/v1alpha1"
	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/cluster/pause"
	"github.com/navarch-io/navarch/pkg/internal/command"
	"github.com/navarch-io/navarch/pkg/internal/hub"
	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/install"
	"github.com/navarch-io/navarch/pkg/internal/interpreter"
	"github.com/navarch-io/navarch/pkg/internal/kube/managedfields"
	"github.com/navarch-io/navarch/pkg/internal/kube/version"
)

func (e *examiner) checkHub(ctx context.Context, c *check) error {
	c.Summary = e.hub.Config.Host
	if answer, err := e.hub.Typed.RESTClient().Get().AbsPath("/readyz").Param("verbose", "").MaxRetries(0).DoRaw(ctx); err != nil {
		failing := slices.DeleteFunc(strings.Split(string(answer), "\n"), func(line string) bool { return !strings.HasPrefix(line, "[-]") })
		if len(failing) == 0 {
			return err
		}
		c.add(failure, "the hub", "it is not ready: "+strings.Join(failing, "; "), "Read the logs of its API server and of etcd.")
	}
	for _, api := range e.kinds.Failed {
		c.add(warning, "the API "+api.String(), "it does not answer, which keeps namespaces from being deleted",
			fmt.Sprintf("Fix the server behind it, or run `kubectl delete apiservice %s.%s`.", api.Version, api.Group))
	}
	paused, err := pause.OfHub(ctx, e.hub)
	if paused != nil {
		c.add(warning, "the hub", "every member is "+pause.Describe(paused), "To allow writes to them again, run `navarch resume --all`.")
	}
	return err
}

// checkInstall compares the hub's CRDs, admission rules and roles with this program's.
func (e *examiner) checkInstall(ctx context.Context, c *check) error {
	identity, err := hub.ReadIdentity(ctx, e.hub)
	if err != nil {
		return err
	}
	expected, err := install.Expected(identity.Mode)
	if err != nil {
		return err
	}
	live, listed := map[names.Ref]*unstructured.Unstructured{}, map[schema.GroupVersionKind]bool{}
	for _, want := range expected {
		if kind := want.GroupVersionKind(); !listed[kind] {
			list := &unstructured.UnstructuredList{}
			list.SetGroupVersionKind(kind)
			if err := e.hub.List(ctx, list); err != nil {
				return err
			}
			for _, object := range hub.Pointers(list.Items) {
				live[names.RefOf(object)] = object
			}
			listed[kind] = true
		}
		compareInstalled(c, want, live[names.RefOf(want)])
	}
	c.Summary = fmt.Sprintf("%d CRDs, admission rules and roles, compared with those of navarch %s", len(expected), version.String())
	return nil
}

// compareInstalled takes nil for an object that is missing.
func compareInstalled(c *check, want, live *unstructured.Unstructured) {
	const (
		reinstall = "Run `navarch init`, or `helm upgrade` if the chart made this hub."
		align     = "Use the same release of navarch as the manager. If you already do, run `navarch init`, or `helm upgrade` if the chart made this hub."
	)
	ref := names.RefOf(want)
	switch {
	case live == nil:
		c.add(failure, ref.String(), "it is missing", reinstall)
		return
	case !install.Installed(live):
		return
	case live.GetDeletionTimestamp() != nil:
		c.add(failure, ref.String(), "it is being deleted", "Wait until it has gone. "+reinstall)
		return
	}
	part := "spec"
	// An aggregated role's rules are filled in by the hub.
	if want.Object["rules"] != nil && want.Object["aggregationRule"] == nil {
		part = "rules"
	}
	differing := managedfields.Differing(map[string]any{part: want.Object[part]}, live.Object)
	if ref.GroupKind() == interpreter.CRD {
		// The CRD of a newer release has fields that this release lacks, so the comparison also runs the other way.
		differing = append(differing, managedfields.Differing(map[string]any{"spec": map[string]any{"versions": versionsOf(live)}}, want.Object)...)
		stored, _, _ := unstructured.NestedStringSlice(live.Object, "status", "storedVersions")
		for _, old := range stored {
			if !slices.ContainsFunc(versionsOf(want), func(v any) bool { return v.(map[string]any)["name"] == old }) {
				c.add(failure, ref.String(), "objects may be stored as "+old+", which this release does not have",
					"Write each of them again, and take that version out of the CRD's status.storedVersions.")
			}
		}
	}
	if len(differing) > 0 {
		c.add(warning, ref.String(), "it does not match this release: it differs at "+slices.Min(differing), align)
	}
}

func versionsOf(crd *unstructured.Unstructured) []any {
	versions, _, _ := unstructured.NestedSlice(crd.Object, "spec", "versions")
	for _, version := range versions {
		// Revoking an agent sets the title, to end its watches.
		unstructured.RemoveNestedField(version.(map[string]any), "schema", "openAPIV3Schema", "title")
	}
	return versions
}

// probePrefix starts the name of the policy that probe creates.
const probePrefix = "navarch-doctor-"

func (e *examiner) checkManager(ctx context.Context, c *check) error {
	var lease coordinationv1.Lease
	if err := e.hub.Get(ctx, client.ObjectKey{Namespace: v1alpha1.SystemNamespace, Name: "navarch-manager"}, &lease); client.IgnoreNotFound(err) != nil {
		return err
	}
	if command.LeaseHeld(&lease, time.Now()) {
		c.Summary = *lease.Spec.HolderIdentity + " holds the Lease"
		return nil
	}
	switch err := e.probe(ctx); {
	case err == nil:
		c.Summary = "a manager answers, but holds no Lease"
	case wait.Interrupted(err) && ctx.Err() == nil:
		message := fmt.Sprintf("no manager holds the Lease, and none answered within %s, so nothing is delivered and no status is reported", e.wait)
		c.add(failure, "navarch-manager", message, "Start it. To see why it stops, run `kubectl logs deployment/navarch-manager` on the host cluster.")
	default:
		return err
	}
	return nil
}

// probe creates a policy and waits for a manager to give it an ID. With --leader-elect=false, a manager shows no other activity in a
// settled fleet. The policy is harmless, because nothing in its namespace is ever propagated.
func (e *examiner) probe(ctx context.Context) error {
	policy := &policyv1alpha1.PropagationPolicy{
		ObjectMeta: metav1.ObjectMeta{Namespace: v1alpha1.SystemNamespace, GenerateName: probePrefix},
		Spec:       policyv1alpha1.PropagationSpec{ResourceSelectors: []policyv1alpha1.ResourceSelector{{APIVersion: "v1", Kind: "ConfigMap", Name: "none"}}},
	}
	if err := e.hub.Create(ctx, policy); err != nil {
		return err
	}
	// One that is left behind is reported by a later run.
	defer func() { _ = e.hub.Delete(context.WithoutCancel(ctx), policy) }()
	return wait.PollUntilContextTimeout(ctx, 100*time.Millisecond, e.wait, false, func(context.Context) (bool, error) {
		err := e.hub.Get(ctx, client.ObjectKeyFromObject(policy), policy)
		return command.PolicySeen(policy), err
	})
}
