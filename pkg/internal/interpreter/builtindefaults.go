package interpreter

import (
	"math"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/navarch-io/navarch/pkg/internal/kube/managedfields"
)

// builtInDefaults has the defaults of Kubernetes' own kinds, which no API server publishes in full. It leaves out
// those that identify a list's item, such as a port's protocol, and those that say whom a rule applies to, as in RBAC.
// It also leaves out the retention of a StatefulSet's claims, because the hub relies on that when it moves replicas.
var builtInDefaults = map[schema.GroupKind][]Default{
	Pod:                             under("spec", podDefaults, is("enableServiceLinks", true)),
	{Kind: "PodTemplate"}:           under("template/spec", podDefaults),
	{Kind: "ReplicationController"}: under("spec", templateDefaults, replicasDefault),
	ReplicaSet:                      under("spec", templateDefaults, replicasDefault),
	Deployment: under("spec", templateDefaults, replicasDefault, is("revisionHistoryLimit", 10), is("progressDeadlineSeconds", 600),
		rollingUpdate("strategy", map[string]any{"maxSurge": "25%", "maxUnavailable": "25%"})),
	DaemonSet: under("spec", templateDefaults, is("revisionHistoryLimit", 10),
		rollingUpdate("updateStrategy", map[string]any{"maxSurge": int64(0), "maxUnavailable": int64(1)})),
	StatefulSet: under("spec", templateDefaults, replicasDefault, is("revisionHistoryLimit", 10), is("podManagementPolicy", "OrderedReady"), is("serviceName", ""),
		is("volumeClaimTemplates/*/spec/volumeMode", "Filesystem"),
		rollingUpdate("updateStrategy", map[string]any{"partition": int64(0), "maxUnavailable": int64(1)})),
	Job: under("spec", templateDefaults, is("suspend", false), is("parallelism", 1), is("completionMode", "NonIndexed"), is("manualSelector", false),
		is("podFailurePolicy/rules/*/onPodConditions/*/status", "True"),
		dependsOn("backoffLimit", "backoffLimitPerIndex", int64(math.MaxInt32), int64(6)),
		dependsOn("podReplacementPolicy", "podFailurePolicy", "Failed", "TerminatingOrFailed")),
	CronJob: under("spec", under("jobTemplate/spec", templateDefaults), is("suspend", false), is("concurrencyPolicy", "Allow"),
		is("successfulJobsHistoryLimit", 3), is("failedJobsHistoryLimit", 1)),
	Service: under("spec", usuallyWritten("type", "ClusterIP"), is("sessionAffinity", "None"), is("sessionAffinityConfig/clientIP/timeoutSeconds", 10800),
		is("internalTrafficPolicy", "Cluster"), is("externalTrafficPolicy", "Cluster"), is("allocateLoadBalancerNodePorts", true),
		when("ports/*/targetPort", func(_ Field, origin managedfields.Origin) bool { return origin == managedfields.NotSent })),
	PersistentVolumeClaim: is("spec/volumeMode", "Filesystem"),
	PersistentVolume:      under("spec", is("volumeMode", "Filesystem"), usuallyWritten("persistentVolumeReclaimPolicy", "Retain")),
	Autoscaler: under("spec", usuallyWritten("minReplicas", int64(1)), is("behavior/*/selectPolicy", "Max"),
		is("behavior/scaleUp/stabilizationWindowSeconds", 0)),
	CRD: under("spec/conversion", is("strategy", "None"), is("webhook/clientConfig/service/port", 443)),

	{Group: "admissionregistration.k8s.io", Kind: "ValidatingWebhookConfiguration"}: webhookDefaults,
	{Group: "admissionregistration.k8s.io", Kind: "MutatingWebhookConfiguration"}:   webhookDefaults,
	{Group: "apiregistration.k8s.io", Kind: "APIService"}:                           is("spec/service/port", 443),
	{Group: "scheduling.k8s.io", Kind: "PriorityClass"}:                             is("preemptionPolicy", "PreemptLowerPriority"),
	{Group: "storage.k8s.io", Kind: "StorageClass"}:                                 slices.Concat(is("reclaimPolicy", "Delete"), is("volumeBindingMode", "Immediate")),
	{Group: "storage.k8s.io", Kind: "CSIDriver"}: under("spec", is("attachRequired", true), is("podInfoOnMount", false), is("storageCapacity", false),
		is("requiresRepublish", false), is("seLinuxMount", false), is("fsGroupPolicy", "ReadWriteOnceWithFSType"), is("volumeLifecycleModes", []any{"Persistent"})),
}

var (
	replicasDefault  = usuallyWritten("replicas", int64(1))
	templateDefaults = under("template/spec", podDefaults)
	podDefaults      = slices.Concat(is("dnsPolicy", "ClusterFirst"), is("restartPolicy", "Always"), is("schedulerName", "default-scheduler"),
		is("terminationGracePeriodSeconds", 30), under("containers/*", containerDefaults), under("initContainers/*", containerDefaults),
		under("volumes/*", is("*/defaultMode", 0o644), is("hostPath/type", ""), is("ephemeral/volumeClaimTemplate/spec/volumeMode", "Filesystem"),
			is("projected/sources/*/serviceAccountToken/expirationSeconds", 3600)))
	containerDefaults = slices.Concat(when("imagePullPolicy", isDefaultPullPolicy),
		is("terminationMessagePath", "/dev/termination-log"), is("terminationMessagePolicy", "File"),
		under("livenessProbe", probeDefaults), under("readinessProbe", probeDefaults), under("startupProbe", probeDefaults), under("lifecycle/*", httpDefaults))
	probeDefaults   = slices.Concat(httpDefaults, is("timeoutSeconds", 1), is("periodSeconds", 10), is("successThreshold", 1), is("failureThreshold", 3))
	httpDefaults    = under("httpGet", usuallyWritten("path", "/"), is("scheme", "HTTP"))
	webhookDefaults = under("webhooks/*", usuallyWritten("failurePolicy", "Fail"), is("matchPolicy", "Equivalent"), is("timeoutSeconds", 10),
		is("reinvocationPolicy", "Never"), is("clientConfig/service/port", 443), is("namespaceSelector", map[string]any{}), is("objectSelector", map[string]any{}))
)

func is(path string, value any) []Default {
	if number, ok := value.(int); ok {
		value = int64(number)
	}
	return []Default{{Path: strings.Split(path, "/"), Value: value}}
}

func when(path string, holds func(Field, managedfields.Origin) bool) []Default {
	return []Default{{Path: strings.Split(path, "/"), holds: holds}}
}

func under(path string, groups ...[]Default) []Default {
	all := slices.Concat(groups...)
	for i := range all {
		all[i].Path = slices.Concat(strings.Split(path, "/"), all[i].Path)
	}
	return all
}

// usuallyWritten is a default that authors tend to spell out, so it counts as theirs unless the hub knows that they did not.
func usuallyWritten(path string, value any) []Default {
	return when(path, func(field Field, origin managedfields.Origin) bool {
		return origin == managedfields.NotSent && field.value == value
	})
}

// dependsOn is a default that has one value if another field is set, and a second value if it is not.
func dependsOn(path, other string, ifSet, ifUnset any) []Default {
	return when(path, func(field Field, _ managedfields.Origin) bool {
		if field.parent[other] != nil {
			return field.value == ifSet
		}
		return field.value == ifUnset
	})
}

// rollingUpdate has the defaults of an update strategy. An author who sets one of its parameters has chosen the type too.
func rollingUpdate(path string, parameters map[string]any) []Default {
	all := when("type", func(field Field, _ managedfields.Origin) bool {
		for key, value := range at[map[string]any](field.parent, "rollingUpdate") {
			if !reflect.DeepEqual(value, parameters[key]) {
				return false
			}
		}
		return field.value == "RollingUpdate"
	})
	for key, value := range parameters {
		all = append(all, is("rollingUpdate/"+key, value)...)
	}
	return under(path, all)
}

// isDefaultPullPolicy takes any value that no author sent, as the server does not work it out again when the image changes.
func isDefaultPullPolicy(field Field, origin managedfields.Origin) bool {
	image := at[string](field.parent, "image")
	name, _, pinned := strings.Cut(image, "@")
	_, tag, tagged := strings.Cut(name[strings.LastIndex(name, "/")+1:], ":")
	usual := "IfNotPresent"
	if tag == "latest" || !tagged && !pinned {
		usual = "Always"
	}
	return origin == managedfields.NotSent || field.value == usual
}
