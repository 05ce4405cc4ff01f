package interpreter

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

const maxQuantityBytes = 64

var (
	// quantityKeys are the fields that hold quantities, in a Pod's spec and in replica requirements.
	quantityKeys = []string{"requests", "limits", "overhead", "sizeLimit", "divisor", "resourceRequest"}
	hugeExponent = regexp.MustCompile(`[eE][+-]?[0-9]{3,}\s*$`)
)

// checkQuantities must run before decoding input that no API server has validated. The quantity parser computes ten to the
// power of any exponent, which can take hours and cannot be interrupted.
func checkQuantities(field any, within string) error {
	switch field := field.(type) {
	case string:
		if within != "" && (len(field) > maxQuantityBytes || hugeExponent.MatchString(field)) {
			return fmt.Errorf("a quantity in %s is out of range: give it at most %d characters, and an exponent of at most two digits", within, maxQuantityBytes)
		}
	case []any:
		for _, item := range field {
			if err := checkQuantities(item, within); err != nil {
				return err
			}
		}
	case map[string]any:
		for key, value := range field {
			below := within
			// JSON's decoder takes a field's name in any case.
			if i := slices.IndexFunc(quantityKeys, func(name string) bool { return strings.EqualFold(name, key) }); i >= 0 {
				below = quantityKeys[i]
			}
			if err := checkQuantities(value, below); err != nil {
				return err
			}
		}
	}
	return nil
}
