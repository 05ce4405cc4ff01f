package e2e

import (
	"context"
	"fmt"
	"sync"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
)

// Parts of a rollout policy's spec.
const (
	stagesDeployments = "resourceSelectors: [{apiVersion: apps/v1, kind: Deployment}]"
	canaryStage       = "{name: canary, clusters: {clusterNames: [member1]}}"
	canaryThenGate    = "stages: [" + canaryStage + ", {name: rest, approval: Manual}]"
)

// newRolloutPolicy is a RolloutPolicy or, with no namespace, a ClusterRolloutPolicy, whose spec is given as YAML.
func newRolloutPolicy(namespace, name, spec string) *unstructured.Unstructured {
	GinkgoHelper()
	kind := "RolloutPolicy"
	if namespace == "" {
		kind = "Cluster" + kind
	}
	policy := &unstructured.Unstructured{}
	Expect(yaml.Unmarshal(fmt.Appendf(nil, "{apiVersion: navarch.io/v1alpha1, kind: %s, metadata: {name: %s}, spec: {%s}}", kind, name, spec), policy)).To(Succeed())
	policy.SetNamespace(namespace)
	return policy
}

// awaitStaged waits until a rollout is at a revision, with a phase or a reason, and returns its status.
func awaitStaged(ctx context.Context, namespace, name string, revision int64, state string, checks ...OmegaMatcher) v1alpha1.StagedRolloutStatus {
	GinkgoHelper()
	return Await(ctx, hub, namespace, name, func(g Gomega, staged *v1alpha1.StagedRollout) {
		text, _ := yaml.Marshal(staged.Status)
		g.Expect(staged.Status.Revision).To(Equal(revision), "%s", text)
		g.Expect(state).To(BeElementOf(string(staged.Status.Phase), staged.Status.Reason), "%s", text)
		g.Expect(And(checks...).Match(staged.Status)).To(BeTrue(), "%s", text)
	}).Status
}

// stagedMember matches a rollout's status by the state of one member.
func stagedMember(member *Cluster, state v1alpha1.Progress) OmegaMatcher {
	return HaveField("Members", ContainElement(And(HaveField("Name", member.Name), HaveField("State", state))))
}

// releaseImage changes a workload's image, to one whose Pods become ready or never do.
func releaseImage(ctx context.Context, workload client.Object, image string, works bool) {
	GinkgoHelper()
	fate := `"unready"`
	if works {
		fate = "null"
	}
	patch := fmt.Appendf(nil, `{"spec":{"template":{"metadata":{"annotations":{%q:%s}},"spec":{"containers":[{"name":"main","image":%q}]}}}}`, outcome, fate, image)
	Expect(hub.Patch(ctx, workload, client.RawPatch(types.StrategicMergePatchType, patch))).To(Succeed())
}

// imagesEverIn returns a function that lists the images which a member's Deployments have had from now on, however briefly.
func imagesEverIn(member *Cluster, namespace string) func() []string {
	GinkgoHelper()
	watch, err := member.Watch(context.Background(), &appsv1.DeploymentList{}, client.InNamespace(namespace))
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(watch.Stop)
	var mu sync.Mutex
	var images []string
	go func() {
		for event := range watch.ResultChan() {
			if d, ok := event.Object.(*appsv1.Deployment); ok {
				mu.Lock()
				if image := d.Spec.Template.Spec.Containers[0].Image; len(images) == 0 || images[len(images)-1] != image {
					images = append(images, image)
				}
				mu.Unlock()
			}
		}
	}()
	return func() []string {
		mu.Lock()
		defer mu.Unlock()
		return images
	}
}

func navarchRollout(ctx context.Context, namespace string, args ...string) *Command {
	return fleet.Navarch(ctx, append([]string{"rollout", "-n", namespace}, args...)...)
}

// revisionsOfRollout lists the stored revisions of a StagedRollout.
func revisionsOfRollout(ctx context.Context, staged *v1alpha1.StagedRollout) func() ([]v1alpha1.RolloutRevision, error) {
	return func() ([]v1alpha1.RolloutRevision, error) {
		var list v1alpha1.RolloutRevisionList
		err := hub.List(ctx, &list, client.MatchingLabels{v1alpha1.RolloutLabel: string(staged.UID)})
		return list.Items, err
	}
}
