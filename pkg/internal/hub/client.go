package hub

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// NewClient is client.New. If the options give a cache, a read waits until the cache shows this client's earlier writes:
// a Get waits for the writes to that object, and a List for all writes of its kind.
// The one exception is the update that removes a last finalizer, because it returns no new version to wait for.
func NewClient(config *rest.Config, options client.Options) (client.Client, error) {
	if options.Cache == nil {
		return client.New(config, options)
	}
	options.Cache = &client.CacheOptions{Reader: options.Cache.Reader, EnableReadYourWritesConsistency: new(true)}
	consistent, err := client.New(config, options)
	return deleteByUID{consistent}, err
}

// deleteByUID makes the object's UID a precondition of each deletion. After a deletion, reads wait until the cache
// has seen that UID go. If the server had deleted a newer object of the same name, they would wait forever.
type deleteByUID struct{ client.Client }

func (c deleteByUID) Delete(ctx context.Context, object client.Object, options ...client.DeleteOption) error {
	all := (&client.DeleteOptions{}).ApplyOptions(options)
	preconditions := ptr.Deref(all.Preconditions, metav1.Preconditions{})
	if uid := object.GetUID(); preconditions.UID == nil && uid != "" {
		preconditions.UID = &uid
	}
	all.Preconditions = &preconditions
	return c.Client.Delete(ctx, object, all)
}
