package harness

import (
	"context"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
)

// Configure connects Gomega to Ginkgo, and sets how long Eventually waits and how often it and Consistently check.
func Configure(timeout, interval time.Duration) {
	RegisterFailHandler(Fail)
	SetDefaultEventuallyTimeout(timeout)
	SetDefaultEventuallyPollingInterval(interval)
	SetDefaultConsistentlyDuration(1500 * time.Millisecond)
	SetDefaultConsistentlyPollingInterval(interval)
	EnforceDefaultTimeoutsWhenUsingContexts()
	log.SetLogger(GinkgoLogr)
}

// Object is a pointer to an API type.
type Object[T any] interface {
	*T
	client.Object
}

// Get reads an object that must exist. Outside Eventually, g is Default.
func Get[T any, P Object[T]](ctx context.Context, g Gomega, c *Cluster, namespace, name string) *T {
	GinkgoHelper()
	object := new(T)
	g.Expect(c.Get(ctx, client.ObjectKey{Namespace: namespace, Name: name}, P(object))).To(Succeed(), "in %s", c.Name)
	return object
}

// Await waits until an object exists and passes the checks, and returns it.
func Await[T any, P Object[T]](ctx context.Context, c *Cluster, namespace, name string, checks ...func(Gomega, *T)) (object *T) {
	GinkgoHelper()
	Eventually(ctx, func(g Gomega) {
		object = Get[T, P](ctx, g, c, namespace, name)
		for _, check := range checks {
			check(g, object)
		}
	}).Should(Succeed(), "%T %s/%s in %s", object, namespace, name, c.Name)
	return object
}

// Exists reports whether an object does. Any error but NotFound is returned.
func Exists[T any, P Object[T]](ctx context.Context, c *Cluster, namespace, name string) (bool, error) {
	err := c.Get(ctx, client.ObjectKey{Namespace: namespace, Name: name}, P(new(T)))
	if apierrors.IsNotFound(err) {
		return false, nil
	}
	return err == nil, err
}

// AwaitGone waits until an object does not exist.
func AwaitGone[T any, P Object[T]](ctx context.Context, c *Cluster, namespace, name string) {
	GinkgoHelper()
	Eventually(ctx, func() (bool, error) { return Exists[T, P](ctx, c, namespace, name) }).Should(BeFalse(), "%T %s/%s is still in %s", new(T), namespace, name, c.Name)
}

// HaveCondition matches a list of metav1.Condition.
func HaveCondition(kind string, status metav1.ConditionStatus, more ...OmegaMatcher) OmegaMatcher {
	return ContainElement(And(append(more, HaveField("Type", kind), HaveField("Status", status))...))
}
