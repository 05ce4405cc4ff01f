package token

import "time"

// Validity is what a token says of its own lifetime. ends is false if it says nothing.
func Validity(token string) (from, until time.Time, ends bool) {
	c, ends := parse(token)
	return time.Unix(c.Issued, 0), time.Unix(c.Expires, 0), ends
}
