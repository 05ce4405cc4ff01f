// Package pause stores and reads the emergency stop, of one member or of the whole hub.
package pause

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	clusterv1alpha1 "github.com/karmada-io/api/cluster/v1alpha1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/kube/events"
)

// Of returns the pause in force for a Cluster, or nil. all is the pause of the whole hub, or nil.
func Of(cluster metav1.Object, all *v1alpha1.Pause) *v1alpha1.Pause {
	if own := stored(cluster); own != nil {
		return own
	}
	if all == nil || all.Since != nil && cluster.GetAnnotations()[v1alpha1.ResumedAnnotation] == stamp(all) {
		return nil
	}
	return all
}

// OfHub returns the pause of the whole hub, or nil.
func OfHub(ctx context.Context, reader client.Reader) (*v1alpha1.Pause, error) {
	system := &corev1.Namespace{}
	err := reader.Get(ctx, client.ObjectKey{Name: v1alpha1.SystemNamespace}, system, client.UnsafeDisableDeepCopy)
	if client.IgnoreNotFound(err) != nil {
		return nil, fmt.Errorf("reading whether the hub is paused: %w", err)
	}
	all := stored(system)
	if all != nil {
		all.All = true
	}
	return all, nil
}

// OfMember returns the pause in force for a Cluster, and reads the hub's pause from reader.
func OfMember(ctx context.Context, reader client.Reader, cluster metav1.Object) (*v1alpha1.Pause, error) {
	all, err := OfHub(ctx, reader)
	return Of(cluster, all), err
}

// stored decodes the pause annotation. Text that is not JSON is used as the reason, because a mistyped pause must still stop writes.
func stored(object metav1.Object) *v1alpha1.Pause {
	text, ok := object.GetAnnotations()[v1alpha1.PausedAnnotation]
	if !ok {
		return nil
	}
	var pause v1alpha1.Pause
	if json.Unmarshal([]byte(text), &pause) != nil {
		pause = v1alpha1.Pause{Reason: text}
	}
	pause.Reason, pause.All = events.Clip(pause.Reason), false
	return &pause
}

func stamp(pause *v1alpha1.Pause) string { return pause.Since.UTC().Format(metav1.RFC3339Micro) }

// Describe is a pause in a few words, starting with "paused".
func Describe(pause *v1alpha1.Pause) string {
	var text strings.Builder
	text.WriteString("paused")
	if pause.All {
		text.WriteString(" with the whole hub")
	}
	if pause.Since != nil {
		text.WriteString(" since " + pause.Since.UTC().Format(time.RFC3339))
	}
	if pause.Reason != "" {
		text.WriteString(" (" + pause.Reason + ")")
	}
	return text.String()
}

// One pauses a member.
func One(ctx context.Context, writer client.Writer, name, reason string, now time.Time) error {
	return annotate(ctx, writer, clusterNamed(name), map[string]any{v1alpha1.PausedAnnotation: encode(begin(reason, now))})
}

// All pauses every member, including those that were resumed during an earlier pause and those that join later.
// It works without a manager, and a manager that starts afterwards writes to no member.
func All(ctx context.Context, c client.Client, reason string, now time.Time) error {
	all := begin(reason, now)
	if err := annotate(ctx, c, systemNamespace(), map[string]any{v1alpha1.PausedAnnotation: encode(all)}); err != nil {
		return fmt.Errorf("pausing the hub: %w", err)
	}
	// The manager also copies the pause to each Member, but agents may be running while the manager is not.
	all.All = true
	var clusters clusterv1alpha1.ClusterList
	if err := c.List(ctx, &clusters); err != nil {
		return fmt.Errorf("listing the members to pause: %w", err)
	}
	for _, cluster := range clusters.Items {
		member := &v1alpha1.Member{ObjectMeta: metav1.ObjectMeta{Namespace: names.ExecutionNamespace(cluster.Name), Name: cluster.Name}}
		if err := merge(ctx, c, member, "spec", "pause", Of(&cluster, all)); client.IgnoreNotFound(err) != nil {
			return fmt.Errorf("pausing %s: %w", cluster.Name, err)
		}
	}
	return nil
}

// Resume ends a member's own pause, and exempts the member from all, which is the pause of the whole hub or nil.
func Resume(ctx context.Context, writer client.Writer, name string, all *v1alpha1.Pause, now time.Time) error {
	changes := map[string]any{v1alpha1.PausedAnnotation: nil, v1alpha1.ResumedAnnotation: nil}
	if all != nil {
		if all.Since == nil {
			// An exemption names its pause by the start time. Otherwise it would also apply to the next pause.
			dated := begin(all.Reason, now)
			if err := annotate(ctx, writer, systemNamespace(), map[string]any{v1alpha1.PausedAnnotation: encode(dated)}); err != nil {
				return err
			}
			all = dated
		}
		changes[v1alpha1.ResumedAnnotation] = stamp(all)
	}
	return annotate(ctx, writer, clusterNamed(name), changes)
}

// ResumeHub ends the hub's pause. Members that have one of their own keep it.
func ResumeHub(ctx context.Context, writer client.Writer) error {
	return annotate(ctx, writer, systemNamespace(), map[string]any{v1alpha1.PausedAnnotation: nil})
}

// Ask requests a list of the writes that a pause prevents in a member. The answer carries id.
func Ask(ctx context.Context, writer client.Writer, name, id string) error {
	member := &v1alpha1.Member{ObjectMeta: metav1.ObjectMeta{Namespace: names.ExecutionNamespace(name), Name: name}}
	return annotate(ctx, writer, member, map[string]any{v1alpha1.SurveyAnnotation: id})
}

func begin(reason string, now time.Time) *v1alpha1.Pause {
	return &v1alpha1.Pause{Since: new(metav1.NewMicroTime(now.Truncate(time.Microsecond))), Reason: events.Clip(reason)}
}

func encode(pause *v1alpha1.Pause) string {
	encoded, _ := json.Marshal(pause) // It has nothing that can fail.
	return string(encoded)
}

func clusterNamed(name string) client.Object {
	return &clusterv1alpha1.Cluster{ObjectMeta: metav1.ObjectMeta{Name: name}}
}

func systemNamespace() client.Object {
	return &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: v1alpha1.SystemNamespace}}
}

func annotate(ctx context.Context, writer client.Writer, object client.Object, changes map[string]any) error {
	return merge(ctx, writer, object, "metadata", "annotations", changes)
}

func merge(ctx context.Context, writer client.Writer, object client.Object, part, field string, value any) error {
	patch, err := json.Marshal(map[string]any{part: map[string]any{field: value}})
	if err != nil {
		return err
	}
	return writer.Patch(ctx, object, client.RawPatch(types.MergePatchType, patch))
}
