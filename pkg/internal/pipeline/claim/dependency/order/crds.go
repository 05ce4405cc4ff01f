package order

import (
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/navarch-io/navarch/pkg/internal/interpreter"
)

// AnyCRD finds every CRD.
const AnyCRD Key = "any CRD"

var podKinds = []schema.GroupKind{
	interpreter.Deployment, interpreter.StatefulSet, interpreter.DaemonSet, interpreter.ReplicaSet, interpreter.Job, interpreter.CronJob, interpreter.Pod,
}

// RunsPods reports whether a kind is one of Kubernetes' workloads. Any of them may be an operator, and nothing says which CRDs
// an operator needs. So a workload lets all the CRDs that are on their way to a member go first.
func RunsPods(kind schema.GroupKind) bool { return slices.Contains(podKinds, kind) }
