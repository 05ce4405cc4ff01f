package claim

import (
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"
)

// tenantKinds may be written with Kubernetes' edit role. The admission policy tenant-kinds.navarch.io has the same list.
var tenantKinds = map[string][]string{
	"":                  {"ConfigMap", "PersistentVolumeClaim", "Pod", "ReplicationController", "Secret", "Service", "ServiceAccount"},
	"apps":              {"DaemonSet", "Deployment", "ReplicaSet", "StatefulSet"},
	"autoscaling":       {"HorizontalPodAutoscaler"},
	"batch":             {"CronJob", "Job"},
	"networking.k8s.io": {"Ingress", "NetworkPolicy"},
	"policy":            {"PodDisruptionBudget"},
}

// TenantKind reports whether Kubernetes' own roles let a tenant write a kind.
func TenantKind(kind schema.GroupKind) bool {
	return slices.Contains(tenantKinds[kind.Group], kind.Kind)
}

// LimitKind reports whether a kind is one by which Kubernetes lets an administrator limit a namespace.
func LimitKind(kind schema.GroupKind) bool {
	return kind.Group == "" && (kind.Kind == "ResourceQuota" || kind.Kind == "LimitRange")
}
