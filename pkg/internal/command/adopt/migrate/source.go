package migrate

import (
	"context"
	"fmt"
	"io"
	"strings"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/version"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/navarch-io/navarch/pkg/internal/command"
	"github.com/navarch-io/navarch/pkg/internal/hub"
	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/hub/server"
	"github.com/navarch-io/navarch/pkg/internal/kube/discovery"
	"github.com/navarch-io/navarch/pkg/internal/kube/printer"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/claim"
)

const (
	// maxObjects limits the size of an export, because all of it is held in memory.
	maxObjects = 200_000
	pageSize   = 500
)

// source is where Karmada's objects are read.
type source struct {
	kubeconfig, context string
	files               []string
	recursive           bool
}

// export is all that Karmada had.
type export struct {
	objects []*unstructured.Unstructured
	// running are the Leases that its controllers held when the reading began.
	running []string
}

func (s source) live() bool { return s.kubeconfig != "" || s.context != "" }

func (s source) read(ctx context.Context, flags command.Flags, stdin io.Reader) (export, error) {
	if !s.live() {
		return s.readFiles(stdin)
	}
	// No version is too old to be read.
	role := server.Role{Name: "Karmada", Flags: "--from-kubeconfig and --from-context", Oldest: version.MajorMinor(1, 0)}
	karmada, err := flags.Other(ctx, role, s.kubeconfig, s.context, "karmada-apiserver")
	if err != nil {
		return export{}, err
	}
	found, err := readServer(ctx, karmada)
	return found, karmada.Explain(err)
}

// readFiles accepts two identical copies of an object, because exports often overlap.
func (s source) readFiles(stdin io.Reader) (found export, err error) {
	sources, err := command.ReadFiles(s.files, s.recursive, stdin, maxObjects)
	seen := map[names.Ref]command.Source{}
	for _, one := range sources {
		ref := names.RefOf(one.Unstructured)
		switch first, twice := seen[ref]; {
		case ref.Name == "":
			return found, fmt.Errorf("%s: a %s has no metadata.name: set it to a string", one.File, printer.Plain(ref.Kind))
		case !twice:
			seen[ref], found.objects = one, append(found.objects, one.Unstructured)
		case !equality.Semantic.DeepEqual(first.Object, one.Object):
			return found, fmt.Errorf("%s: %s differs from the one in %s: keep the later export only", one.File, printer.Plain(ref.String()), first.File)
		}
	}
	return found, err
}

func readServer(ctx context.Context, karmada *server.Server) (found export, err error) {
	var leases coordinationv1.LeaseList
	if err := karmada.List(ctx, &leases); err != nil {
		return found, err
	}
	for _, lease := range hub.Pointers(leases.Items) {
		controller := lease.Namespace == "karmada-system" && strings.HasPrefix(lease.Name, "karmada-") &&
			(strings.Contains(lease.Name, "controller-manager") || strings.Contains(lease.Name, "scheduler"))
		// The agent of each pull member renews a Lease in this namespace.
		if agent := lease.Namespace == names.DefaultClusterNamespace; (controller || agent) && command.LeaseHeld(lease, time.Now()) {
			found.running = append(found.running, lease.Namespace+"/"+lease.Name)
		}
	}

	kinds, err := discovery.New(karmada.Typed.DiscoveryClient).Refresh(ctx, 0)
	if err != nil {
		return found, err
	}
	for _, api := range kinds.Failed {
		if api.Group == clusterKind.Group {
			return found, fmt.Errorf("Karmada's API %s does not answer: start karmada-aggregated-apiserver again", api)
		}
	}
	for kind, served := range kinds.Kinds {
		if !served[0].Manageable || !claim.EligibleKind(kind) && !controlPlane(kind) {
			continue
		}
		for next := ""; ; {
			page := &unstructured.UnstructuredList{}
			page.SetGroupVersionKind(served[0].GroupVersion().WithKind(kind.Kind + "List"))
			if err := karmada.List(ctx, page, client.Limit(pageSize), client.Continue(next)); err != nil {
				return found, fmt.Errorf("listing %s: %w", served[0].GroupResource(), err)
			}
			found.objects = append(found.objects, hub.Pointers(page.Items)...)
			next = page.GetContinue()
			if next == "" {
				break
			}
		}
	}
	return found, nil
}
