package interpreter_test

import (
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

func TestInterpret(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Interpret")
}
