package render

import (
	"bytes"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/conversion"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
)

var equalities = func() conversion.Equalities {
	all := equality.Semantic.Copy()
	utilruntime.Must(all.AddFunc(bytes.Equal))
	return all
}()

// Same is equality.Semantic.DeepEqual for objects that embed raw JSON. It compares byte slices whole, and not one byte at a time by reflection.
func Same[T any](a, b T) bool { return equalities.DeepEqual(a, b) }
