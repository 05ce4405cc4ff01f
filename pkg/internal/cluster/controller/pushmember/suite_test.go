package pushmember_test

import (
	"testing"

	"github.com/navarch-io/navarch/pkg/internal/controllertest"
)

func TestFleet(t *testing.T) { controllertest.RunSpecs(t, "Fleet") }
