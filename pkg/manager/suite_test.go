package manager

import (
	"testing"

	"github.com/navarch-io/navarch/pkg/internal/controllertest"
)

func TestManager(t *testing.T) { controllertest.RunSpecs(t, "Manager") }
