package works_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	workv1alpha1 "github.com/karmada-io/api/work/v1alpha1"
	workv1alpha2 "github.com/karmada-io/api/work/v1alpha2"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/navarch-io/navarch/pkg/internal/controllertest"
	"github.com/navarch-io/navarch/pkg/internal/hub"
	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/place/removal"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/render/controller/works"
	"github.com/navarch-io/navarch/test/harness"
)

func TestWorks(t *testing.T) { controllertest.RunSpecs(t, "Works") }

const east, west = "east", "west"

var (
	env      *controllertest.Env
	outcomes *hub.Outcomes
)

var _ = BeforeEach(func(ctx SpecContext) {
	env = controllertest.New(ctx)
	env.AddCluster(ctx, east)
	env.AddCluster(ctx, west)
	start()
})

// start runs the controller, with a brake that lets two objects go at once.
func start() {
	outcomes = &hub.Outcomes{}
	env.Run(&works.Controller{
		Hub: env.View, Events: env.Events, Templates: env.Templates, Outcomes: outcomes,
		Autoscaled: func(context.Context, names.Ref) (bool, error) { return false, nil },
		Brake:      removal.Brake{Threshold: 2, Period: 15 * time.Minute},
	})
}

// placed is a template with a binding that the test writes, in place of the binding controller.
type placed struct {
	template client.Object
	binding  *workv1alpha2.ResourceBinding
}

// place creates a template and its binding, and waits for its Works.
func place(ctx context.Context, template client.Object, members ...string) placed {
	GinkgoHelper()
	env.Hub.Make(ctx, template)
	shares := map[string]int32{}
	for _, member := range members {
		shares[member] = 0
	}
	p := placed{template, harness.NewBinding(template, shares)}
	env.Hub.Make(ctx, p.binding)
	for _, member := range members {
		Eventually(ctx, p.workIn(member)).ShouldNot(BeNil())
	}
	return p
}

func (p placed) moveTo(ctx context.Context, member string) {
	GinkgoHelper()
	env.Hub.Merge(ctx, p.binding, `{"spec":{"clusters":[{"name":%q}]}}`, member)
}

// workIn returns nil for a Work that does not exist or is being deleted.
func (p placed) workIn(member string) func(context.Context) (*workv1alpha1.Work, error) {
	return func(ctx context.Context) (*workv1alpha1.Work, error) {
		work := &workv1alpha1.Work{}
		key := client.ObjectKey{Namespace: names.ExecutionNamespace(member), Name: names.Work(names.TemplateOf(p.binding.Spec.Resource))[0]}
		if err := env.Hub.Get(ctx, key, work); err != nil || !work.DeletionTimestamp.IsZero() {
			return nil, client.IgnoreNotFound(err)
		}
		return work, nil
	}
}

func (p placed) work(ctx context.Context, member string) *workv1alpha1.Work {
	GinkgoHelper()
	work, err := p.workIn(member)(ctx)
	Expect(work, err).NotTo(BeNil())
	return work
}

// reasonIn is what the controller tells the status controller about a member.
func (p placed) reasonIn(member string) func() string {
	return func() string {
		unwritten, _ := outcomes.Unwritten.Get(client.ObjectKeyFromObject(p.binding))
		return unwritten.Reasons[member]
	}
}

// report writes a Work's status, as its member would.
func report(ctx context.Context, work *workv1alpha1.Work, health workv1alpha1.ResourceHealth) {
	GinkgoHelper()
	env.Hub.MergeStatus(ctx, work, `{"status":{
		"conditions":[{"type":"Applied","status":"True","reason":"Applied","message":"","observedGeneration":%d,"lastTransitionTime":"2020-01-01T00:00:00Z"}],
		"manifestStatuses":[{"identifier":{"ordinal":0,"version":"v1","kind":"Any","resource":"any","name":"any"},"health":%q}]}}`, work.Generation, health)
}

// vanish lets a deleted Work go, as its member would once the object is gone.
func vanish(ctx context.Context, work *workv1alpha1.Work) {
	GinkgoHelper()
	env.Hub.Merge(ctx, work, `{"metadata":{"finalizers":null}}`)
}

func haveManifest(text string) OmegaMatcher {
	return WithTransform(func(work *workv1alpha1.Work) string {
		if work == nil {
			return ""
		}
		return string(work.Spec.Workload.Manifests[0].Raw)
	}, ContainSubstring(text))
}

// object is an object in the spec's namespace, with a spec in YAML's flow style.
func object(apiVersion, kind, name, spec string) *unstructured.Unstructured {
	GinkgoHelper()
	made := &unstructured.Unstructured{}
	Expect(yaml.Unmarshal(fmt.Appendf(nil, "{apiVersion: %s, kind: %s, metadata: {namespace: %s, name: %s}, spec: {%s}}", apiVersion, kind, env.Namespace, name, spec), made)).To(Succeed())
	return made
}
