package lifecycle_test

import (
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

func TestNodeFate(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "NodeFate")
}
