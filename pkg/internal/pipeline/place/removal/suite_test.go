package removal_test

import (
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

func TestRemoval(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Removal")
}
