package across

import (
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

func TestAcross(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Across")
}
