// Package view reads from the hub how the fleet and its objects are doing, as typed values.
// `navarch status`, `nodes`, `explain`, `diff` and the dashboard print those values.
//
// It only reads. What a user may not read is left out, so a tenant's rights are enough.
// The JSON names of its types are those of the commands' -o output, and must not change.
package view
