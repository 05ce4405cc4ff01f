package binaries_test

import (
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

func TestPrograms(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Programs")
}
