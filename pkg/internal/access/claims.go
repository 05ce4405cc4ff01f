package access

import (
	"encoding/base64"
	"encoding/json"
	"strings"
	"time"
)

// TokenClaims are what a JWT says of itself. The member checks its signature; we only need to know whose it is and when it ends.
type TokenClaims struct {
	Subject string `json:"sub"`
	Issued  int64  `json:"iat"`
	Expires int64  `json:"exp"`
}

// ParseToken reports whether a token is one that ends.
func ParseToken(token string) (c TokenClaims, ok bool) {
	parts := strings.Split(token, ".")
	if len(parts) != 3 {
		return c, false
	}
	payload, err := base64.RawURLEncoding.DecodeString(parts[1])
	ok = err == nil && json.Unmarshal(payload, &c) == nil && c.Issued > 0 && c.Expires > c.Issued
	return c, ok
}

// TokenValidity is what a token says of its own lifetime. ends is false if it says nothing.
func TokenValidity(token string) (from, until time.Time, ends bool) {
	c, ends := ParseToken(token)
	return time.Unix(c.Issued, 0), time.Unix(c.Expires, 0), ends
}

// ServiceAccountOf is the name of a token's account, or empty if it is not one in that namespace.
func ServiceAccountOf(token, namespace string) string {
	c, _ := ParseToken(token)
	if name, ok := strings.CutPrefix(c.Subject, "system:serviceaccount:"+namespace+":"); ok {
		return name
	}
	return ""
}
