package apply_test

import (
	"testing"

	"github.com/navarch-io/navarch/pkg/internal/controllertest"
)

func TestDeliver(t *testing.T) { controllertest.RunSpecs(t, "Deliver") }
