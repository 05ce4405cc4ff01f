package strays_test

import (
	"testing"

	"github.com/navarch-io/navarch/pkg/internal/controllertest"
)

func TestStrays(t *testing.T) { controllertest.RunSpecs(t, "Strays") }
