//go:build chaos

package chaos

import (
	"context"
	"fmt"
	"syscall"
	"time"

	. "github.com/onsi/gomega"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/navarch-io/navarch/test/harness"
)

// The faults in this file are caused by people: an operator's commands and mistakes, and another tenant's flood.

const (
	// reaction is time enough for the manager to act on what an operator has done.
	reaction = 3 * time.Second

	floodNamespace = "flood"
	floodSize      = 150
)

// drain empties a member for as long as the fault lasts, and then takes it back into use.
func drain(ctx context.Context, fleet *Testbed, f *fault) bool {
	// It exits with 1, as some apps have no other member.
	_ = fleet.Navarch(ctx, "drain", f.target, "--timeout", (reaction + f.lasts).String())
	if f.harsh {
		pass(ctx, reaction)
	}
	met := standingOf(fleet.Checker.Now()[clusterRef(f.target)]).drained
	fleet.Repeat(ctx, "uncordon", f.target)
	return met
}

// unjoin repeats the command until it succeeds. It calls the unjoin off if that does not get as far as deleting the Cluster,
// as when a replacement has a revision that never turns ready.
func unjoin(ctx context.Context, fleet *Testbed, member string) (done bool) {
	patience := time.Now().Add(35 * time.Second)
	Eventually(ctx, func() error {
		err := fleet.Navarch(ctx, "unjoin", member, "--cluster-kubeconfig", fleet.Kubeconfig(), "--yes", "--wait=15s")
		done = err == nil
		if fleet.CatchUp(ctx); done || time.Now().Before(patience) || standingOf(fleet.Checker.Now()[clusterRef(member)]).unjoined {
			return err
		}
		return fleet.Navarch(ctx, "uncordon", member)
	}).WithPolling(time.Second).Should(Succeed())
	return done
}

func rejoin(ctx context.Context, fleet *Testbed, f *fault) bool {
	if !unjoin(ctx, fleet, f.target) {
		return false
	}
	member := fleet.Members[f.target]
	pass(ctx, f.lasts)
	if member.Agent != nil {
		defer member.Agent.Stop(syscall.SIGTERM)()
		fleet.enrol(ctx, member)
	} else {
		fleet.Repeat(ctx, "join", f.target, "--cluster-kubeconfig", fleet.Kubeconfig(), "--wait=0s")
		fleet.route(ctx, member)
	}
	fleet.label(ctx, f.target, "prod")
	return true
}

// mislabel takes a member out of the herd's policy by mistake, and corrects that. It does nothing to a member that has only
// a part of the herd, as after an unjoin, since the brake lets a few removals through.
func mislabel(ctx context.Context, fleet *Testbed, f *fault) bool {
	var held int
	for r := range fleet.Checker.Now() {
		if r.cluster == f.target && styleOf(r.name) == herd {
			held++
		}
	}
	if held < herdSize {
		return false
	}
	fleet.label(ctx, f.target, "prd")
	pass(ctx, reaction+f.lasts)
	fleet.label(ctx, f.target, "prod")
	return true
}

// deleteExecutionNamespace accepts that the hub may refuse the deletion. The checker checks what happens in the member.
func deleteExecutionNamespace(ctx context.Context, fleet *Testbed, f *fault) bool {
	Eventually(ctx, func() error {
		err := fleet.Hub.Delete(ctx, manifest("v1", namespaceKind, "", harness.ExecutionNamespace(f.target), object{}))
		if apierrors.IsForbidden(err) || apierrors.IsInvalid(err) {
			return nil
		}
		return err
	}).Should(Succeed())
	return true
}

func deleteWorks(ctx context.Context, fleet *Testbed, f *fault) bool {
	Eventually(ctx, func() error {
		return fleet.Hub.DeleteAllOf(ctx, manifest("work.karmada.io/v1alpha1", workKind, "", "", object{}), client.InNamespace(harness.ExecutionNamespace(f.target)))
	}).Should(Succeed())
	pass(ctx, f.lasts)
	return true
}

func floodPolicy() *unstructured.Unstructured {
	return manifest("policy.karmada.io/v1alpha1", policyKind, floodNamespace, "all", object{"spec": object{
		"resourceSelectors": []object{{"apiVersion": "v1", "kind": configMapKind}},
		"placement":         object{"clusterAffinity": object{"clusterNames": []string{pushMembers[0], pullMembers[0]}}},
	}})
}

// flood creates ConfigMaps in another namespace as fast as the hub takes them, and then deletes them all.
func flood(ctx context.Context, fleet *Testbed, f *fault) bool {
	var objects []*unstructured.Unstructured
	for i := range floodSize {
		objects = append(objects, configMap(floodNamespace, fmt.Sprint("flood-", i), "value"))
	}
	fleet.Hub.Apply(ctx, objects...)
	pass(ctx, reaction+f.lasts)
	fleet.Hub.Remove(ctx, objects...)
	return true
}
