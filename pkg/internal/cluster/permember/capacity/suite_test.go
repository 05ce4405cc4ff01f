package capacity_test

import (
	"testing"

	"github.com/navarch-io/navarch/pkg/internal/controllertest"
)

func TestCapacity(t *testing.T) { controllertest.RunSpecs(t, "Capacity") }
