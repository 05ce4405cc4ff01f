package interpret

import (
	"strings"
	"time"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/interpreter"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/report/aggregate"
)

type operation struct {
	name interpreter.Operation
	// alias is Karmada's name for it.
	alias string
	// lacks names the input that the operation still needs. It is empty if the operation can run.
	lacks func(trial) string
	// run adds its answer to result.
	run func(t trial, result map[string]any) error
}

func nothing(trial) string { return "" }

func unless(ok bool, lacks string) string {
	if ok {
		return ""
	}
	return lacks
}

func hasComponents(t trial) bool {
	_, ok := t.rule.Script(interpreter.GetComponents)
	return ok
}

const lacksReplicas = "a kind with replicas: give its CRD with a scale subresource, or a replicaResource script and no componentResource"

// set adds a value to result, unless getting it failed.
func set(result map[string]any, key string, value any, err error) error {
	if err == nil {
		result[key] = value
	}
	return err
}

var operations = []operation{
	{interpreter.GetReplicas, "InterpretReplica", func(t trial) string { return unless(t.rule.HasReplicas(), lacksReplicas) },
		func(t trial, result map[string]any) error {
			needs, err := t.rule.Needs(t.desired)
			if needs.Requirements != nil {
				result["replicaRequirements"] = needs.Requirements
			}
			return set(result, "replicas", needs.Replicas, err)
		}},
	{interpreter.GetComponents, "InterpretComponent", func(t trial) string { return unless(hasComponents(t), "a componentResource script for the kind") },
		func(t trial, result map[string]any) error {
			needs, err := t.rule.Needs(t.desired)
			return set(result, "components", needs.Components, err)
		}},
	{interpreter.ReviseReplica, "", func(t trial) string {
		if t.replicas == nil {
			return "--desired-replica"
		}
		return unless(t.rule.HasReplicas(), lacksReplicas)
	}, func(t trial, result map[string]any) error {
		object := interpreter.Prune(t.desired)
		err := t.rule.SetReplicas(object, *t.replicas)
		return set(result, "revised", object.Object, err)
	}},
	{interpreter.RetainFields, "", func(t trial) string {
		return unless(t.desired != t.observed, "both --desired-file and --observed-file")
	},
		func(t trial, result map[string]any) error {
			object := interpreter.Prune(t.desired)
			err := t.rule.Retain(object, t.observed)
			names.Annotate(object, v1alpha1.RetentionAnnotation, "")
			if len(object.GetAnnotations()) == 0 {
				object.SetAnnotations(nil)
			}
			return set(result, "retained", object.Object, err)
		}},
	{interpreter.ReflectStatus, "InterpretStatus", nothing, func(t trial, result map[string]any) error {
		status, err := t.rule.Reflect(t.observed)
		return set(result, "status", status, err)
	}},
	{interpreter.InterpretHealth, "", nothing, func(t trial, result map[string]any) error {
		if t.rule.AwaitsStatus(t.observed) && t.rule.Definition().StatusSubresource {
			return set(result, "healthy", "unknown", nil)
		}
		healthy, err := t.rule.Healthy(t.observed)
		return set(result, "healthy", healthy, err)
	}},
	{interpreter.InterpretPhase, "", nothing, func(t trial, result map[string]any) error {
		phase, err := t.rule.Phase(t.observed)
		if phase != "" {
			result["phase"] = phase
		}
		return err
	}},
	{interpreter.AggregateStatus, "", func(t trial) string {
		if t.items == nil {
			return "--status-file"
		}
		return unless(!t.rule.Definition().CRD || aggregate.Writes(t.desired.GroupVersionKind().GroupKind(), t.rule), "a CRD with a status subresource")
	}, func(t trial, result map[string]any) error {
		status, err := aggregate.Template(t.desired, aggregate.Totals{Reports: aggregate.Reports(t.items), BindingCurrent: true, Rule: t.rule, Now: time.Now()})
		if status == nil {
			return set(result, "aggregatedStatus", t.desired.Object["status"], err)
		}
		return set(result, "aggregatedStatus", status, err)
	}},
	{interpreter.GetDependencies, "InterpretDependency", nothing, func(t trial, result map[string]any) error {
		dependencies, err := t.rule.Dependencies(t.desired)
		return set(result, "dependencies", dependencies, err)
	}},
}

func operationNames() string {
	var all []string
	for _, op := range operations {
		all = append(all, string(op.name))
	}
	return strings.Join(all, ", ")
}
