package v1alpha1

// CompressedField (at the top of a Work's manifest) holds an object that is too large for a Work, as JSON in gzip in base64.
const CompressedField = "navarch.io/compressed"
