package render

// IsMark reports whether a label or annotation is one of Navarch's.
func IsMark(key string) bool { return marks.Has(key) }
