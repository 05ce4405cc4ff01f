package hub

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"net/http"

	workv1alpha1 "github.com/karmada-io/api/work/v1alpha1"
	workv1alpha2 "github.com/karmada-io/api/work/v1alpha2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/navarch-io/navarch/pkg/internal/wire"
)

// NewClient is client.New, for a client that writes Works and ResourceBindings with as little as possible going either way.
// Such a write gives its object the new version, but not any other change that the hub made.
// If it has a cache, its reads wait until that shows the writes that have returned.
// For these two kinds that leaves out Apply, SubResource, and the update that takes a last finalizer, which gives no version to wait for.
func NewClient(config *rest.Config, options client.Options) (client.Client, error) {
	t := terse{
		works:    busyKind{kind: workKind, resource: workResource},
		bindings: busyKind{kind: bindingKind, resource: bindingResource},
	}
	if options.Cache != nil {
		t.cache = options.Cache.Reader.(cache.Cache)
		options.Cache = &client.CacheOptions{Reader: t.cache, EnableReadYourWritesConsistency: new(true)}
		t.works.written = &written{cache: t.cache, kind: &workv1alpha1.Work{}, pending: map[client.ObjectKey]unseen{}}
		t.bindings.written = &written{cache: t.cache, kind: &Binding{}, pending: map[client.ObjectKey]unseen{}}
	}
	var clientErr, writerErr error
	t.Client, clientErr = client.New(config, options)
	t.writer, writerErr = wire.NewWriter(config, options.HTTPClient)
	return &t, errors.Join(clientErr, writerErr)
}

var (
	workResource    = schema.GroupVersion(workv1alpha1.GroupVersion).WithResource(workv1alpha1.ResourcePluralWork)
	bindingResource = schema.GroupVersion(workv1alpha2.GroupVersion).WithResource(workv1alpha2.ResourcePluralResourceBinding)
	workKind        = metav1.TypeMeta{APIVersion: workv1alpha1.GroupVersion.String(), Kind: workv1alpha1.ResourceKindWork}
	bindingKind     = metav1.TypeMeta{APIVersion: workv1alpha2.GroupVersion.String(), Kind: workv1alpha2.ResourceKindResourceBinding}
)

// untracked, as an object's managedFields, has the hub stop recording who owns them. It would decode and compare that record on each write.
var untracked = []metav1.ManagedFieldsEntry{{}}

type terse struct {
	client.Client
	writer *wire.Writer
	// cache is nil if reads go to the hub.
	cache           cache.Cache
	works, bindings busyKind
}

type busyKind struct {
	kind     metav1.TypeMeta
	resource schema.GroupVersionResource
	written  *written
}

// busy is nil for the kinds that the standard client handles.
func (t *terse) busy(object runtime.Object) *busyKind {
	switch object.(type) {
	case *workv1alpha1.Work, *workv1alpha1.WorkList:
		return &t.works
	case *Binding, *workv1alpha2.ResourceBindingList:
		return &t.bindings
	}
	return nil
}

func (t *terse) Get(ctx context.Context, key client.ObjectKey, object client.Object, options ...client.GetOption) error {
	k := t.busy(object)
	if k == nil || t.cache == nil {
		return t.Client.Get(ctx, key, object, options...)
	}
	if err := k.written.await(ctx, key); err != nil {
		return err
	}
	return t.cache.Get(ctx, key, object, options...)
}

func (t *terse) List(ctx context.Context, list client.ObjectList, options ...client.ListOption) error {
	k := t.busy(list)
	if k == nil || t.cache == nil {
		return t.Client.List(ctx, list, options...)
	}
	if err := k.written.awaitAll(ctx); err != nil {
		return err
	}
	return t.cache.List(ctx, list, options...)
}

func (t *terse) Create(ctx context.Context, object client.Object, options ...client.CreateOption) error {
	if k := t.busy(object); k != nil && len(options) == 0 {
		return t.store(ctx, k, object, wire.Write{Method: http.MethodPost})
	}
	return t.record(ctx, object, func() error { return t.Client.Create(ctx, object, options...) })
}

func (t *terse) Update(ctx context.Context, object client.Object, options ...client.UpdateOption) error {
	if k := t.busy(object); k != nil && len(options) == 0 {
		return t.store(ctx, k, object, wire.Write{Method: http.MethodPut, Name: object.GetName()})
	}
	return t.record(ctx, object, func() error { return t.Client.Update(ctx, object, options...) })
}

func (t *terse) Patch(ctx context.Context, object client.Object, patch client.Patch, options ...client.PatchOption) error {
	return t.record(ctx, object, func() error { return t.Client.Patch(ctx, object, patch, options...) })
}

func (t *terse) Delete(ctx context.Context, object client.Object, options ...client.DeleteOption) error {
	k, how := t.busy(object), (&client.DeleteOptions{}).ApplyOptions(options).AsDeleteOptions()
	if k == nil || len(how.DryRun) > 0 {
		return t.Client.Delete(ctx, object, options...)
	}
	body, err := json.Marshal(how)
	if err := cmp.Or(err, k.written.follow(ctx)); err != nil {
		return err
	}
	key, uid := client.ObjectKeyFromObject(object), object.GetUID()
	if how.Preconditions != nil {
		uid = ptr.Deref(how.Preconditions.UID, uid)
	}
	receipt, err := t.send(ctx, k, wire.Write{Method: http.MethodDelete, Namespace: key.Namespace, Name: key.Name, Body: body})
	if err == nil && receipt.ResourceVersion == "" {
		k.written.removed(key, uid)
	}
	return err
}

func (t *terse) Status() client.SubResourceWriter { return terseStatus{t.Client.Status(), t} }

type terseStatus struct {
	client.SubResourceWriter
	of *terse
}

func (t terseStatus) Update(ctx context.Context, object client.Object, options ...client.SubResourceUpdateOption) error {
	if k := t.of.busy(object); k != nil && len(options) == 0 {
		return t.of.store(ctx, k, object, wire.Write{Method: http.MethodPut, Name: object.GetName(), Subresource: "status"})
	}
	return t.of.record(ctx, object, func() error { return t.SubResourceWriter.Update(ctx, object, options...) })
}

func (t terseStatus) Patch(ctx context.Context, object client.Object, patch client.Patch, options ...client.SubResourcePatchOption) error {
	return t.of.record(ctx, object, func() error { return t.SubResourceWriter.Patch(ctx, object, patch, options...) })
}

// record is for a write by the standard client, which reads of the busy kinds do not go through.
func (t *terse) record(ctx context.Context, object client.Object, write func() error) error {
	k := t.busy(object)
	if k == nil {
		return write()
	}
	if err := k.written.follow(ctx); err != nil {
		return err
	}
	err := write()
	if err == nil {
		k.written.stored(client.ObjectKeyFromObject(object), object.GetUID(), object.GetResourceVersion())
	}
	return err
}

func (t *terse) store(ctx context.Context, k *busyKind, object client.Object, write wire.Write) (err error) {
	write.Namespace, write.Query = object.GetNamespace(), wire.Unchecked
	switch o := object.(type) {
	case *workv1alpha1.Work:
		write.Body, err = encode(k.kind, o.ObjectMeta, &o.Spec, &o.Status, write.Subresource)
	case *Binding:
		write.Body, err = encode(k.kind, o.ObjectMeta, &o.Spec, &o.Status, write.Subresource)
	}
	if err := cmp.Or(err, k.written.follow(ctx)); err != nil {
		return err
	}
	receipt, err := t.send(ctx, k, write)
	if err == nil && receipt.Name != "" {
		receipt.Stamp(object)
	}
	return err
}

// encode leaves out what the hub would ignore.
func encode[Spec, Status any](kind metav1.TypeMeta, metadata metav1.ObjectMeta, spec *Spec, status *Status, subresource string) ([]byte, error) {
	if subresource != "" {
		spec, metadata = nil, metav1.ObjectMeta{Namespace: metadata.Namespace, Name: metadata.Name, UID: metadata.UID, ResourceVersion: metadata.ResourceVersion}
	} else if status = nil; metadata.DeletionTimestamp != nil && len(metadata.Finalizers) == 0 {
		metadata.ManagedFields = untracked
	}
	return json.Marshal(&struct {
		metav1.TypeMeta
		Metadata *metav1.ObjectMeta `json:"metadata"`
		Spec     *Spec              `json:"spec,omitempty"`
		Status   *Status            `json:"status,omitempty"`
	}{kind, &metadata, spec, status})
}

func (t *terse) send(ctx context.Context, k *busyKind, write wire.Write) (receipt wire.Receipt, err error) {
	write.Resource, write.ContentType, write.Accept = k.resource, runtime.ContentTypeJSON, wire.AcceptReceipt
	err = t.writer.Send(ctx, write, func(answer []byte) (err error) {
		receipt, err = wire.ReadReceipt(answer)
		return err
	})
	if err == nil {
		k.written.stored(client.ObjectKey{Namespace: write.Namespace, Name: receipt.Name}, receipt.UID, receipt.ResourceVersion)
	}
	return receipt, err
}
