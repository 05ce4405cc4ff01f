package httpprovider_test

import (
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

func TestHTTPProvider(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "HTTP provider")
}
