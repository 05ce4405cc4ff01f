package view

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	workv1alpha1 "github.com/karmada-io/api/work/v1alpha1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/hub"
	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/hub/server"
	"github.com/navarch-io/navarch/pkg/internal/kube/discovery"
	"github.com/navarch-io/navarch/pkg/internal/kube/events"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/claim"
)

const (
	// minInventoryAge is how long an inventory is used at least, because it takes a request for each kind.
	minInventoryAge = 10 * time.Second
	// listTimeout keeps one kind that hangs, as with a broken conversion webhook, from hiding the rest of the status.
	listTimeout = 10 * time.Second
)

// inventory is what the policies and the templates show, and the bindings do not.
type inventory struct {
	adviser
	policies []*unstructured.Unstructured
	findings []finding
	// unread has a problem for each kind that failed to be listed. Kinds that the user may not list are left out.
	unread  []Problem
	expires time.Time
}

// readInventory reads the policies, and the metadata of every template, in one namespace or in all.
func readInventory(ctx context.Context, api *server.Server, namespace string, bindings []*hub.Binding) (*inventory, error) {
	start := time.Now()
	served, err := discovery.New(api.Typed.DiscoveryClient).Refresh(ctx, 0)
	if err != nil {
		return nil, err
	}
	// Some kinds are deprecated, and the user has not asked for them.
	config := rest.CopyConfig(api.Config)
	config.WarningHandlerWithContext = rest.NoWarnings{}
	heads, err := metadata.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	kinds := slices.SortedFunc(maps.Keys(served.Kinds), func(a, b schema.GroupKind) int { return strings.Compare(a.String(), b.String()) })
	policies, templates, failures := make([][]*unstructured.Unstructured, len(kinds)), make([][]template, len(kinds)), make([]error, len(kinds))
	workqueue.ParallelizeUntil(ctx, parallelReads, len(kinds), func(i int) {
		ctx, cancel := context.WithTimeout(ctx, listTimeout)
		defer cancel()
		switch resource := served.Kinds[kinds[i]][0]; {
		case IsPolicy(kinds[i]):
			list := &unstructured.UnstructuredList{}
			list.SetGroupVersionKind(resource.GroupVersionKind())
			failures[i] = api.List(ctx, list, client.InNamespace(namespace))
			policies[i] = hub.Pointers(list.Items)
		case resource.Manageable && claim.EligibleKind(kinds[i]) && (resource.Namespaced || namespace == ""):
			templates[i], failures[i] = listTemplates(ctx, heads, served.Kinds[kinds[i]], namespace)
		}
	})

	found := &inventory{policies: slices.Concat(policies...)}
	_, err = heads.Resource(schema.GroupVersion(workv1alpha1.GroupVersion).WithResource("works")).Namespace(v1alpha1.SystemNamespace).List(ctx, metav1.ListOptions{Limit: 1})
	found.limited = apierrors.IsForbidden(err)
	for i, err := range failures {
		if client.IgnoreNotFound(ignoreForbidden(err)) != nil {
			found.unread = append(found.unread, Problem{
				Object: "Kind " + kinds[i].String(), Message: "the hub cannot list its objects: " + events.Clip(err.Error()), next: found.run("navarch doctor"),
			})
		}
	}
	var claiming []*claim.Policy
	for _, policy := range found.policies {
		if strings.HasSuffix(policy.GetKind(), "PropagationPolicy") {
			claiming = append(claiming, &claim.Policy{})
			if err := runtime.DefaultUnstructuredConverter.FromUnstructured(policy.Object, claiming[len(claiming)-1]); err != nil {
				return nil, err
			}
		}
	}
	// For a user who may not read the identity, the hub counts as one that runs workloads, of which less is reported.
	identity, err := hub.ReadIdentity(ctx, api)
	found.findings = judgeTemplates(slices.Concat(templates...), bindings, claiming, err != nil || identity.RunsWorkloads())
	found.expires = time.Now().Add(max(minInventoryAge, 20*time.Since(start)))
	return found, ctx.Err()
}

// listTemplates lists one kind, of which it is given every version.
func listTemplates(ctx context.Context, heads metadata.Interface, resources []discovery.Resource, namespace string) (found []template, _ error) {
	list, err := heads.Resource(resources[0].GroupVersionResource).Namespace(namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	var versions []string
	for _, resource := range resources {
		versions = append(versions, resource.Version)
	}
	for _, item := range hub.Pointers(list.Items) {
		ref := names.NewRef(resources[0].GroupVersionKind().GroupKind(), item.Namespace, item.Name)
		found = append(found, template{Template: claim.Template{Ref: ref, Versions: versions, Labels: item.Labels}, meta: &item.ObjectMeta})
	}
	return found, nil
}
