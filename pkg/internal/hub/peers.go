package hub

import (
	"context"

	workv1alpha2 "github.com/karmada-io/api/work/v1alpha2"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const byWorkloadGroup = "workloadGroup"

// PeersOf returns the bindings that share a workload affinity or anti-affinity group with one, from a View's Cache or Client.
func PeersOf(ctx context.Context, reader client.Reader, binding *Binding) (peers []*Binding, err error) {
	seen := map[string]bool{binding.Name: true}
	for _, group := range workloadGroups(binding) {
		var list workv1alpha2.ResourceBindingList
		if err := reader.List(ctx, &list, client.MatchingFields{byWorkloadGroup: group}, client.UnsafeDisableDeepCopy); err != nil {
			return nil, err
		}
		for _, peer := range Pointers(list.Items) {
			if !seen[peer.Name] {
				seen[peer.Name], peers = true, append(peers, peer)
			}
		}
	}
	return peers, nil
}

func workloadGroups(binding *Binding) (keys []string) {
	groups := binding.Spec.WorkloadAffinityGroups
	if groups == nil || binding.Namespace == "" {
		return nil
	}
	for _, group := range []string{groups.AffinityGroup, groups.AntiAffinityGroup} {
		if group != "" {
			keys = append(keys, binding.Namespace+"/"+group)
		}
	}
	return keys
}
