package simulate_test

import (
	"testing"

	"github.com/navarch-io/navarch/pkg/internal/controllertest"
)

func TestWhatif(t *testing.T) { controllertest.RunSpecs(t, "Whatif") }
