package dependency_test

import (
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

func TestDepend(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Depend")
}
