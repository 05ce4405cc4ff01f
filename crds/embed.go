// Package crds holds what `navarch init` installs on a hub.
package crds

import "embed"

// Files has the generated CRDs at its root, the admission policies under admission/, and the roles under roles/.
//
//go:embed *.yaml admission/*.yaml roles/*.yaml
var Files embed.FS
