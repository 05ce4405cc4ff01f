package dynamiccache

import (
	"context"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/internalversion"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/cache"
)

const pageSize = 500

// Paged lists one page at a time, and keeps only the result of transform for each item, which must be a runtime.Object.
// If a server cannot stream a list, a Reflector would otherwise hold the whole list in memory before it transforms any item.
func Paged[L runtime.Object](list func(context.Context, metav1.ListOptions) (L, error), transform cache.TransformFunc) cache.ListWithContextFunc {
	return func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		// With a resourceVersion of 0, a server ignores the limit.
		options.ResourceVersion, options.ResourceVersionMatch, options.Limit = "", "", pageSize
		all := &internalversion.List{}
		for {
			page, err := list(ctx, options)
			if err != nil {
				return nil, err
			}
			err = meta.EachListItemWithAlloc(page, func(item runtime.Object) error {
				kept, err := transform(item)
				if err == nil {
					all.Items = append(all.Items, kept.(runtime.Object))
				}
				return err
			})
			if err != nil {
				return nil, err
			}
			position, err := meta.ListAccessor(page)
			if err != nil {
				return nil, err
			}
			all.ResourceVersion, options.Continue = position.GetResourceVersion(), position.GetContinue()
			if options.Continue == "" {
				return all, nil
			}
		}
	}
}
