package migrate

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"time"

	workv1alpha2 "github.com/karmada-io/api/work/v1alpha2"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/interpreter"
)

// The hub keeps a record of what has been copied, so that a later run can tell what a user has deleted from what is new.
// It is a set of ConfigMaps with the label recordLabel, each with a run of digests under recordKey.
const (
	recordLabel = "navarch.io/migration-record"
	recordKey   = "copied"
	digestSize  = 12
	// digestsPerRecord keeps a ConfigMap well below its limit of 1 MiB.
	digestsPerRecord = 50_000
)

func digest(text string) string {
	sum := sha256.Sum256([]byte(text))
	return string(sum[:digestSize])
}

func (i *item) digest() string {
	ref := names.RefOf(i.Unstructured)
	return digest(ref.Group + "/" + ref.Kind + "/" + ref.Namespace + "/" + ref.Name)
}

func (m *memberCopy) digest() string { return digest(m.Name + " " + m.Spec.ID) }

func (m *migration) readRecord(ctx context.Context) error {
	var list corev1.ConfigMapList
	if err := m.hub.List(ctx, &list, client.InNamespace(v1alpha1.SystemNamespace), client.HasLabels{recordLabel}); err != nil {
		return err
	}
	m.copied = sets.New[string]()
	for _, record := range list.Items {
		for entry := range slices.Chunk(record.BinaryData[recordKey], digestSize) {
			m.copied.Insert(string(entry))
		}
	}
	return nil
}

// record adds to the hub's record, also after an interrupt.
func (m *migration) record(ctx context.Context, digests []string) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 30*time.Second)
	defer cancel()
	fresh := slices.DeleteFunc(digests, func(entry string) bool { return entry == "" || m.copied.Has(entry) })
	for chunk := range slices.Chunk(fresh, digestsPerRecord) {
		record := &corev1.ConfigMap{
			ObjectMeta: metav1.ObjectMeta{Namespace: v1alpha1.SystemNamespace, GenerateName: "navarch-migrated-", Labels: map[string]string{recordLabel: "true"}},
			BinaryData: map[string][]byte{recordKey: []byte(strings.Join(chunk, ""))},
		}
		if err := m.hub.Create(ctx, record, fieldOwner); err != nil {
			return fmt.Errorf("recording what has been copied: %w", err)
		}
		m.copied.Insert(chunk...)
	}
	return nil
}

// dropDeleted takes out of the plan what an earlier run copied and a user has since deleted or unjoined.
func (m *migration) dropDeleted() {
	deleted := func(one *item) bool { return one != nil && !one.present && m.copied.Has(one.digest()) }
	for _, one := range m.sorted(func(i *item) bool {
		return deleted(i) || !i.present && deleted(m.items[names.NewRef(interpreter.Namespace, "", i.GetNamespace())])
	}) {
		ref := names.RefOf(one.Unstructured)
		m.note(ref, "it has been deleted on the hub since an earlier run, so it is not copied again")
		delete(m.items, ref)
		delete(m.bindings, ref)
	}
	unjoined := sets.New[string]()
	m.members = slices.DeleteFunc(m.members, func(one *memberCopy) bool {
		if one.present || !m.copied.Has(one.digest()) {
			return false
		}
		unjoined.Insert(one.Name)
		m.note(names.NewRef(clusterKind, "", one.Name), "it has been unjoined since an earlier run, so it is not copied again: run `navarch join` to add it again")
		return true
	})
	for ref, one := range m.items {
		if member, ok := names.ClusterOf(one.GetNamespace()); ok && unjoined.Has(member) {
			delete(m.items, ref)
		}
	}
	for _, binding := range m.bindings {
		binding.Spec.Clusters = slices.DeleteFunc(binding.Spec.Clusters, func(share workv1alpha2.TargetCluster) bool { return unjoined.Has(share.Name) })
	}
}
