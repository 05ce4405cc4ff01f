// Package crds holds what `navarch init` installs on a hub.
package crds

import "embed"

// Files has the generated CRDs at its root, and the admission policies under admission/.
//
//go:embed *.yaml admission/*.yaml
var Files embed.FS
