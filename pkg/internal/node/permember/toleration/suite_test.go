package toleration_test

import (
	"testing"

	"github.com/navarch-io/navarch/pkg/internal/controllertest"
)

func TestToleration(t *testing.T) { controllertest.RunSpecs(t, "Tolerations") }
