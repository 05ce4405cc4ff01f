package hub

import (
	"context"
	"net/http"

	workv1alpha1 "github.com/karmada-io/api/work/v1alpha1"
	workv1alpha2 "github.com/karmada-io/api/work/v1alpha2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/navarch-io/navarch/pkg/internal/wire"
)

// NewClient is client.New, for a client that writes Works and bindings with as little as possible going either way.
// Such a write gives its object the new version, but not any other change that the hub made.
func NewClient(config *rest.Config, options client.Options) (client.Client, error) {
	httpClient := *options.HTTPClient
	if httpClient.Transport == nil {
		httpClient.Transport = http.DefaultTransport
	}
	httpClient.Transport, options.HTTPClient = wire.Receipts{Next: httpClient.Transport}, &httpClient
	standard, err := client.New(config, options)
	return terse{standard}, err
}

var (
	workKind    = schema.GroupVersion(workv1alpha1.GroupVersion).WithKind(workv1alpha1.ResourceKindWork)
	bindingKind = schema.GroupVersion(workv1alpha2.GroupVersion).WithKind(workv1alpha2.ResourceKindResourceBinding)
)

// unchecked spares the hub a search for unknown and repeated fields, which our own types do not have.
const unchecked = client.FieldValidation(metav1.FieldValidationIgnore)

// untracked, as an object's managedFields, has the hub stop recording who owns them. It would decode and compare that record on each write.
var untracked = []metav1.ManagedFieldsEntry{{}}

type terse struct{ client.Client }

type part int

const (
	allButStatus part = iota
	allButSpec
)

// send passes write a shallow copy with the part that the hub will read. Other kinds go as they are.
func send(ctx context.Context, object client.Object, wanted part, write func(context.Context, client.Object) error) error {
	var sent client.Object
	switch o := object.(type) {
	case *workv1alpha1.Work:
		work := &workv1alpha1.Work{ObjectMeta: o.ObjectMeta, Spec: o.Spec}
		if wanted == allButSpec {
			work.Spec, work.Status = workv1alpha1.WorkSpec{}, o.Status
		}
		sent, ctx = work, wire.WantReceipt(ctx, workKind)
	case *Binding:
		binding := &Binding{ObjectMeta: o.ObjectMeta, Spec: o.Spec}
		if wanted == allButSpec {
			binding.Spec, binding.Status = workv1alpha2.ResourceBindingSpec{}, o.Status
		}
		sent, ctx = binding, wire.WantReceipt(ctx, bindingKind)
	default:
		return write(ctx, object)
	}
	if sent.GetDeletionTimestamp() != nil && len(sent.GetFinalizers()) == 0 {
		sent.SetManagedFields(untracked)
	}
	err := write(ctx, sent)
	if err == nil {
		wire.Stamp(object, sent)
	}
	return err
}

func (t terse) Create(ctx context.Context, object client.Object, options ...client.CreateOption) error {
	return send(ctx, object, allButStatus, func(ctx context.Context, sent client.Object) error {
		if sent != object {
			options = append(options, unchecked)
		}
		return t.Client.Create(ctx, sent, options...)
	})
}

func (t terse) Update(ctx context.Context, object client.Object, options ...client.UpdateOption) error {
	return send(ctx, object, allButStatus, func(ctx context.Context, sent client.Object) error {
		if sent != object {
			options = append(options, unchecked)
		}
		return t.Client.Update(ctx, sent, options...)
	})
}

func (t terse) Delete(ctx context.Context, object client.Object, options ...client.DeleteOption) error {
	return send(ctx, object, allButStatus, func(ctx context.Context, sent client.Object) error { return t.Client.Delete(ctx, sent, options...) })
}

func (t terse) Status() client.SubResourceWriter { return terseStatus{t.Client.Status()} }

type terseStatus struct{ client.SubResourceWriter }

func (t terseStatus) Update(ctx context.Context, object client.Object, options ...client.SubResourceUpdateOption) error {
	return send(ctx, object, allButSpec, func(ctx context.Context, sent client.Object) error {
		if sent != object {
			options = append(options, unchecked)
		}
		return t.SubResourceWriter.Update(ctx, sent, options...)
	})
}
