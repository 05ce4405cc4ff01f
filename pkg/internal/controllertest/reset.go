package controllertest

import (
	"context"
	"fmt"

	"github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/metadata"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/navarch-io/navarch/pkg/internal/hub/names"
)

// serverOwned are the resources that an API server fills by itself.
var serverOwned = sets.New("apiservices", "flowschemas", "prioritylevelconfigurations", "servicecidrs", "ipaddresses")

const protectedLabel = "resourcetemplate.karmada.io/deletion-protected"

// unprotect removes the finalizers, and the labels for which the hub's admission refuses a deletion.
var unprotect = fmt.Appendf(nil, `{"metadata":{"finalizers":null,"labels":{%q:null,%q:null}}}`, names.SystemLabel, protectedLabel)

type storedObject struct {
	metav1.PartialObjectMetadata
	resource schema.GroupVersionResource
}

func (s *apiServer) keepPresentObjects(ctx context.Context) {
	ginkgo.GinkgoHelper()
	var present []storedObject
	Eventually(ctx, func(g Gomega) { present = s.objects(ctx, g) }).Should(Succeed())
	s.permanent = sets.New[types.UID]()
	for _, object := range present {
		s.permanent.Insert(object.UID)
	}
}

// reset removes what a spec has made, so that the next spec's controllers do not see it.
// It does the work of the garbage collector and the namespace controller, which these servers lack.
func (s *apiServer) reset(ctx ginkgo.SpecContext) {
	Eventually(ctx, func(g Gomega) {
		var failures []error
		for _, object := range s.objects(ctx, g) {
			if err := client.IgnoreNotFound(s.remove(ctx, object)); err != nil {
				failures = append(failures, err)
			}
		}
		g.Expect(failures).To(BeEmpty())
		g.Expect(s.objects(ctx, g)).To(BeEmpty())
	}).Should(Succeed(), "emptying %s", s.Name)
}

// objects lists every object that is not permanent. Namespaces come last, after their contents.
func (s *apiServer) objects(ctx context.Context, g Gomega) []storedObject {
	served, err := discovery.NewDiscoveryClientForConfigOrDie(s.Config).ServerPreferredResourcesWithContext(ctx)
	if !discovery.IsGroupDiscoveryFailedError(err) {
		g.Expect(err).NotTo(HaveOccurred())
	}
	resources, err := discovery.GroupVersionResources(discovery.FilteredBy(discovery.SupportsAllVerbs{Verbs: []string{"list", "delete"}}, served))
	g.Expect(err).NotTo(HaveOccurred())
	api := metadata.NewForConfigOrDie(s.Config)
	var objects, namespaces []storedObject
	for resource := range resources {
		if serverOwned.Has(resource.Resource) {
			continue
		}
		list, err := api.Resource(resource).List(ctx, metav1.ListOptions{})
		g.Expect(err).NotTo(HaveOccurred())
		for _, item := range list.Items {
			switch {
			case s.permanent.Has(item.UID) || createdByServer(item):
			case resource.Resource == "namespaces":
				namespaces = append(namespaces, storedObject{item, resource})
			default:
				objects = append(objects, storedObject{item, resource})
			}
		}
	}
	return append(objects, namespaces...)
}

// createdByServer recognizes the objects that an API server may create a moment after it reports that it is healthy.
func createdByServer(object metav1.PartialObjectMetadata) bool {
	return len(object.ManagedFields) == 1 && object.ManagedFields[0].Manager == "kube-apiserver"
}

func (s *apiServer) remove(ctx context.Context, object storedObject) error {
	api := metadata.NewForConfigOrDie(s.Config).Resource(object.resource).Namespace(object.Namespace)
	if object.resource.Resource == "customresourcedefinitions" && object.DeletionTimestamp != nil {
		// The server removes a CRD's finalizer itself, once it has deleted the CRD's objects.
		return nil
	}
	if len(object.Finalizers) > 0 || object.Labels[names.SystemLabel] != "" || object.Labels[protectedLabel] != "" {
		if _, err := api.Patch(ctx, object.Name, types.MergePatchType, unprotect, metav1.PatchOptions{}); err != nil {
			return err
		}
	}
	err := api.Delete(ctx, object.Name, metav1.DeleteOptions{GracePeriodSeconds: new(int64(0)), PropagationPolicy: new(metav1.DeletePropagationBackground)})
	if err != nil || object.resource.Resource != "namespaces" {
		return err
	}
	var namespace corev1.Namespace
	if err := s.Get(ctx, client.ObjectKey{Name: object.Name}, &namespace); err != nil {
		return err
	}
	namespace.Spec.Finalizers = nil
	return s.SubResource("finalize").Update(ctx, &namespace)
}
