package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	policyv1alpha1 "github.com/karmada-io/api/policy/v1alpha1"
	"golang.org/x/sync/errgroup"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const (
	writers      = 16
	replicasEach = 2
)

// workload is a namespace of numbered Deployments, and what the real servers are seen to hold of it.
type workload struct {
	*fleet
	namespace string
	size      int
	onHub     *tracker
	onMembers []*tracker
}

// newWorkload makes the namespace, and watches it until ctx ends.
func (f *fleet) newWorkload(ctx context.Context, namespace string, size int) (*workload, error) {
	w := &workload{fleet: f, namespace: namespace, size: size}
	if _, err := f.hub.CoreV1().Namespaces().Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: namespace}}, metav1.CreateOptions{}); err != nil {
		return nil, err
	}
	w.onHub = track(ctx, f.hub, namespace)
	for _, member := range f.members {
		err := until(ctx, "the namespace to reach a member", func() (bool, error) {
			_, err := member.CoreV1().Namespaces().Get(ctx, namespace, metav1.GetOptions{})
			return err == nil, client.IgnoreNotFound(err)
		})
		if err != nil {
			return nil, err
		}
		w.onMembers = append(w.onMembers, track(ctx, member, namespace))
	}
	return w, nil
}

// propagated is newWorkload with policies that send its Deployments to every member.
func (f *fleet) propagated(ctx context.Context, namespace string, size int) (*workload, error) {
	w, err := f.newWorkload(ctx, namespace, size)
	switch {
	case err != nil:
		return nil, err
	case f.policyEach:
		return w, w.each(func(name string) error { return w.addPolicy(ctx, name, name, policyv1alpha1.Placement{}) })
	}
	return w, w.addPolicy(ctx, "all", "", policyv1alpha1.Placement{})
}

func (w *workload) addPolicy(ctx context.Context, name, selected string, placement policyv1alpha1.Placement) error {
	return w.hub.custom.Create(ctx, &policyv1alpha1.PropagationPolicy{
		ObjectMeta: metav1.ObjectMeta{Namespace: w.namespace, Name: name},
		Spec: policyv1alpha1.PropagationSpec{
			Placement:         placement,
			ResourceSelectors: []policyv1alpha1.ResourceSelector{{APIVersion: "apps/v1", Kind: "Deployment", Name: selected}},
		},
	})
}

func nameOf(i int) string { return fmt.Sprint("app-", i) }

// each divides the Deployments among the writers.
func (w *workload) each(write func(name string) error) error {
	var group errgroup.Group
	group.SetLimit(writers)
	for i := range w.size {
		group.Go(func() error { return write(nameOf(i)) })
	}
	return group.Wait()
}

func (w *workload) create(ctx context.Context, in *cluster, name string) error {
	labels := map[string]string{"app": name}
	_, err := in.AppsV1().Deployments(w.namespace).Create(ctx, &appsv1.Deployment{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: labels},
		Spec: appsv1.DeploymentSpec{
			Replicas: new(int32(replicasEach)), Selector: &metav1.LabelSelector{MatchLabels: labels},
			Template: corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: labels}, Spec: corev1.PodSpec{Containers: []corev1.Container{{
				Name: "app", Image: "app:0", Resources: corev1.ResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("100m")}},
			}}}},
		},
	}, metav1.CreateOptions{})
	return err
}

// createAll returns once every real member has every Deployment.
func (w *workload) createAll(ctx context.Context) error {
	if err := w.each(func(name string) error { return w.create(ctx, w.hub, name) }); err != nil {
		return err
	}
	return w.awaitCount(ctx, w.size)
}

// awaitMembers returns once done has been true of every real member.
func (w *workload) awaitMembers(ctx context.Context, done func(map[string]sighting) bool) (err error) {
	for _, member := range w.onMembers {
		err = errors.Join(err, member.await(ctx, done))
	}
	return err
}

func (w *workload) awaitCount(ctx context.Context, count int) error {
	return w.awaitMembers(ctx, func(held map[string]sighting) bool { return len(held) == count })
}

// reportReady writes the status that the members' Deployment controllers would.
func (w *workload) reportReady(ctx context.Context, name string, ready int) (err error) {
	for _, member := range w.members {
		err = errors.Join(err, w.reportReadyIn(ctx, member, name, ready))
	}
	return err
}

func (w *workload) reportReadyIn(ctx context.Context, member *cluster, name string, ready int) error {
	patch := fmt.Appendf(nil, `{"status":{"observedGeneration":1,"replicas":%d,"updatedReplicas":%[1]d,"readyReplicas":%[1]d,"availableReplicas":%[1]d}}`, ready)
	_, err := member.AppsV1().Deployments(w.namespace).Patch(ctx, name, types.MergePatchType, patch, metav1.PatchOptions{}, "status")
	return err
}

// awaitTotals returns once every template shows the ready replicas of so many members.
func (w *workload) awaitTotals(ctx context.Context, members int) error {
	for i := range w.size {
		if err := w.onHub.await(ctx, func(held map[string]sighting) bool { return int(held[nameOf(i)].ready) == replicasEach*members }); err != nil {
			return err
		}
	}
	return nil
}

// change gives one Deployment a new image, and times its arrival in the last member.
func (w *workload) change(ctx context.Context, name string) (took time.Duration, err error) {
	start := time.Now()
	image := fmt.Sprint("app:", start.UnixNano())
	patch := fmt.Appendf(nil, `[{"op":"replace","path":"/spec/template/spec/containers/0/image","value":%q}]`, image)
	if _, err := w.hub.AppsV1().Deployments(w.namespace).Patch(ctx, name, types.JSONPatchType, patch, metav1.PatchOptions{}); err != nil {
		return 0, err
	}
	err = w.awaitMembers(ctx, func(held map[string]sighting) bool { return held[name].image == image })
	return time.Since(start), err
}

// changeWhile makes changes one at a time, far enough apart not to be a burst.
func (w *workload) changeWhile(ctx context.Context, more func(made int) bool) (latencies []time.Duration, err error) {
	for len(latencies) == 0 || more(len(latencies)) {
		took, err := w.change(ctx, nameOf(len(latencies)%w.size))
		if err = errors.Join(err, pass(ctx, 300*time.Millisecond)); err != nil {
			return nil, err
		}
		latencies = append(latencies, took)
	}
	return latencies, nil
}

func describeLatencies(latencies []time.Duration) string {
	return fmt.Sprintf("median %v, p99 %v, most %v, of %d", quantile(latencies, 0.5), quantile(latencies, 0.99), quantile(latencies, 1), len(latencies))
}
