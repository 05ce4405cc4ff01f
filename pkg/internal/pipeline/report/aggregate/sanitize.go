package aggregate

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"

	clusterv1alpha1 "github.com/karmada-io/api/cluster/v1alpha1"
	workv1alpha2 "github.com/karmada-io/api/work/v1alpha2"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/navarch-io/navarch/pkg/internal/interpreter"
)

// These bound what one agent can add to a binding. A correct agent stays within them.
const (
	maxReportBytes  = 64 << 10
	maxMessageBytes = 1024
	// maxCount leaves room in an int32 for the sum of 2,000 members.
	maxCount = 1 << 20
)

// hugeQuantity matches a quantity that would take hours to parse or to add.
var hugeQuantity = regexp.MustCompile(`"\s*[+-]?[0-9.]*[eE][+-]?[0-9]{3,}\s*"`)

// sanitize drops an agent's report if it is too large or malformed, and says so in the member's entry. The member then counts as unknown.
func sanitize(kind schema.GroupKind, cluster *clusterv1alpha1.Cluster, item *workv1alpha2.AggregatedStatusItem, report *Report) {
	if cluster == nil || cluster.Spec.SyncMode != clusterv1alpha1.Pull {
		return
	}
	if len(item.AppliedMessage) > maxMessageBytes {
		item.AppliedMessage = string(bytes.ToValidUTF8([]byte(item.AppliedMessage[:maxMessageBytes]), nil)) + " … (cut off)"
	}
	if fault := faultIn(kind, report.Status); fault != "" {
		*report = report.Disregarded()
		*item = workv1alpha2.AggregatedStatusItem{
			ClusterName: report.Cluster, Health: workv1alpha2.ResourceUnknown, AppliedMessage: fmt.Sprintf("the report from %s is cut off: %s", report.Cluster, fault),
		}
	}
}

// Disregarded returns the report of the same member with nothing known, to replace one that is not trusted.
func (r Report) Disregarded() Report {
	return Report{Cluster: r.Cluster, Target: r.Target, Share: r.Share, Extra: r.Extra, Unknown: true, Health: workv1alpha2.ResourceUnknown}
}

func faultIn(kind schema.GroupKind, status []byte) string {
	switch {
	case len(status) > maxReportBytes:
		return fmt.Sprintf("it is too large, at %d KiB where %d are allowed", len(status)>>10, maxReportBytes>>10)
	case status == nil || !HasRule(kind):
		return ""
	case (kind == interpreter.Autoscaler || kind == interpreter.Pod || kind == interpreter.PersistentVolumeClaim) && hugeQuantity.Match(status):
		return "it is malformed: a quantity is out of range"
	}
	var fields map[string]json.RawMessage
	if json.Unmarshal(status, &fields) != nil {
		return "it is malformed: it is not an object"
	}
	for _, key := range slices.Sorted(maps.Keys(fields)) {
		var count int32
		if value := fields[key]; countName.MatchString(key) && value[0] != '{' && value[0] != '[' && (json.Unmarshal(value, &count) != nil || count < 0 || count > maxCount) {
			return fmt.Sprintf("it is malformed: %.64q is not a count from 0 to %d", key, maxCount)
		}
	}
	return ""
}
