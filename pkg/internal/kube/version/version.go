// Package version says which build this is.
package version

import "runtime/debug"

// stamped is set by the linker.
var stamped string

// String is the stamped version, else what Go recorded of the module.
func String() string {
	if stamped != "" {
		return stamped
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}
