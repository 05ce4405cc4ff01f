package migrate

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	clusterv1alpha1 "github.com/karmada-io/api/cluster/v1alpha1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/cluster/member"
	"github.com/navarch-io/navarch/pkg/internal/command/adopt/takeover"
	"github.com/navarch-io/navarch/pkg/internal/hub"
	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/interpreter"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/claim"
)

const (
	// pauseReason marks the pauses that this command may end.
	pauseReason = "navarch migrate has yet to take it over"
	// migratedAnnotation is set on a Cluster together with that pause. A Cluster that has it and is no longer paused has been handed over.
	migratedAnnotation = "navarch.io/migrated"
)

// withoutKarmadaFields is an object without what Karmada and its API server added.
func withoutKarmadaFields(object *unstructured.Unstructured) *unstructured.Unstructured {
	// Karmada also sent members the values that its API server allocated, such as node ports. Removing managedFields keeps those values in the
	// template.
	unrecorded := object.DeepCopy()
	unrecorded.SetManagedFields(nil)
	copied := takeover.Template(unrecorded)
	claim.Unmark(copied)
	// The next `kubectl apply` needs this to remove fields.
	names.Annotate(copied, corev1.LastAppliedConfigAnnotation, object.GetAnnotations()[corev1.LastAppliedConfigAnnotation])
	return copied
}

// memberCopy is a Cluster as it is to be created.
type memberCopy struct {
	*clusterv1alpha1.Cluster
	// secret is nil for a pull member, and if the export lacks it.
	secret *corev1.Secret
	// fault is why the export gives no way to dial it.
	fault string
	// present is set if it has joined the hub already.
	present bool
	// handedOver is set if an earlier run is done with it, and this one has nothing to add.
	handedOver bool
}

func (p *plan) addMember(object *unstructured.Unstructured, all map[names.Ref]*unstructured.Unstructured) error {
	m := &memberCopy{Cluster: &clusterv1alpha1.Cluster{}}
	if err := decode(withoutKarmadaFields(object), m.Cluster); err != nil {
		return err
	}
	p.members = append(p.members, m)
	names.Annotate(m, v1alpha1.PausedAnnotation, pauseReason)
	names.Annotate(m, migratedAnnotation, "true")
	spec := &m.Spec
	spec.ImpersonatorSecretRef = nil
	spec.Taints = slices.DeleteFunc(spec.Taints, func(t corev1.Taint) bool {
		return t.Effect == corev1.TaintEffectNoSchedule && (t.Key == clusterv1alpha1.TaintClusterNotReady || t.Key == clusterv1alpha1.TaintClusterUnreachable)
	})
	if spec.SyncMode == clusterv1alpha1.Pull {
		// Karmada's agent reports these for its proxy.
		spec.SecretRef, spec.APIEndpoint, spec.ProxyURL, spec.ProxyHeader = nil, "", "", nil
		return nil
	}
	if ref := spec.SecretRef; ref != nil {
		if found := all[names.NewRef(interpreter.Secret, ref.Namespace, ref.Name)]; found != nil {
			m.secret = &corev1.Secret{}
			if decode(withoutKarmadaFields(found), m.secret) != nil {
				// The decoder's error might quote the token.
				m.secret, m.fault = nil, "the Secret "+ref.Namespace+"/"+ref.Name+" is malformed"
				return nil
			}
			names.Label(m.secret, names.SystemLabel, "true")
			member.MoveProxyCredentials(m.Cluster, m.secret)
		}
	}
	m.fault = member.SettingsOf(m.Cluster, m.secret).Fault
	return nil
}

// seededBinding returns a binding with Karmada's placement, marked as if the manager had decided it, so that the manager moves nothing. policy is
// the hub's copy, or nil. The binding has no owner yet, because it is created before its template.
func seededBinding(old *hub.Binding, policy *claim.Policy, templateHash string) *hub.Binding {
	binding := &hub.Binding{
		ObjectMeta: metav1.ObjectMeta{Namespace: old.Namespace, Name: old.Name, Labels: maps.Clone(old.Labels), Annotations: maps.Clone(old.Annotations)},
		Spec:       *old.Spec.DeepCopy(),
	}
	binding.Finalizers = []string{names.FinalizerOf(binding)}
	claim.MarkFor(policy).Stamp(binding)
	// The manager attaches dependencies anew.
	maps.DeleteFunc(binding.Labels, func(key, _ string) bool { return strings.HasPrefix(key, names.DependedByPrefix) })

	spec := &binding.Spec
	spec.Resource.UID, spec.Resource.ResourceVersion = "", ""
	spec.RequiredBy, spec.GracefulEvictionTasks, spec.RescheduleTriggeredAt = nil, nil, nil
	// A Lazy policy's latest edits must not take effect yet.
	if policy != nil && !claim.Lazy(policy) {
		spec.Placement = policy.Spec.Placement.DeepCopy()
	}
	applied, _ := json.Marshal(spec.Placement) // It holds nothing that JSON cannot.
	names.Annotate(binding, names.AppliedPlacementAnnotation, string(applied))
	names.Annotate(binding, v1alpha1.AffinityGroupAnnotation, old.Status.SchedulerObservedAffinityName)
	names.Annotate(binding, v1alpha1.TemplateHashAnnotation, templateHash)
	names.Annotate(binding, v1alpha1.UndividedAnnotation, templateHash)
	return binding
}
