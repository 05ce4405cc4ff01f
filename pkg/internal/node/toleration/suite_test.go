package toleration_test

import (
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

func TestTolerate(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Tolerate")
}
