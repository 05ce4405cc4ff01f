package bootstrap

import (
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

func TestEnrol(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Enrol")
}
