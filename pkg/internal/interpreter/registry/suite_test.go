package registry_test

import (
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

func TestRulebook(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Rulebook")
}
