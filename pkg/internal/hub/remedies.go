package hub

import (
	remedyv1alpha1 "github.com/karmada-io/api/remedy/v1alpha1"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
)

func init() { utilruntime.Must(remedyv1alpha1.Install(Scheme)) }
