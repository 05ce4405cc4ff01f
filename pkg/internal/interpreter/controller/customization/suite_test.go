package customization_test

import (
	"testing"

	"github.com/navarch-io/navarch/pkg/internal/controllertest"
)

func TestCustomization(t *testing.T) { controllertest.RunSpecs(t, "Customization") }
