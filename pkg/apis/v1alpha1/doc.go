// Package v1alpha1 holds the navarch.io API: its types, and the label and annotation keys.
package v1alpha1

// Group is the API group of Navarch's own kinds.
const Group = "navarch.io"

// SystemNamespace holds Navarch's own objects on the hub. No policy matches anything in it.
const SystemNamespace = "navarch-system"
