package vgpu_test

import (
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

func TestVGPU(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "VGPU")
}
