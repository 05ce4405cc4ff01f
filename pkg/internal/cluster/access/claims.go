package access

import (
	"encoding/base64"
	"encoding/json"
	"strings"
)

// TokenClaims are the unverified claims of a JWT. The member checks the signature. Navarch only needs the subject and the expiry.
type TokenClaims struct {
	Subject string `json:"sub"`
	Issued  int64  `json:"iat"`
	Expires int64  `json:"exp"`
}

// ParseToken returns a token's claims, and reports whether the token expires.
func ParseToken(token string) (c TokenClaims, ok bool) {
	parts := strings.Split(token, ".")
	if len(parts) != 3 {
		return c, false
	}
	payload, err := base64.RawURLEncoding.DecodeString(parts[1])
	ok = err == nil && json.Unmarshal(payload, &c) == nil && c.Issued > 0 && c.Expires > c.Issued
	return c, ok
}

// ServiceAccountOf returns the name of a token's ServiceAccount, or "" if that is not in the given namespace.
func ServiceAccountOf(token, namespace string) string {
	c, _ := ParseToken(token)
	if name, ok := strings.CutPrefix(c.Subject, "system:serviceaccount:"+namespace+":"); ok {
		return name
	}
	return ""
}
