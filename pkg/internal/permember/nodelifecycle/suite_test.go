package nodelifecycle_test

import (
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

func TestNodeLifecycle(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "NodeLifecycle")
}
