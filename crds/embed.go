// Package crds holds what `navarch init` installs on a hub.
package crds

import "embed"

// Files has the generated CRDs at its root, the admission policies under admission/, the roles under roles/,
// and the rules for API Priority and Fairness under flowcontrol/.
//
//go:embed *.yaml admission/*.yaml roles/*.yaml flowcontrol/*.yaml
var Files embed.FS
