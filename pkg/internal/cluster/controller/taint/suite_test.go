package taint_test

import (
	"testing"

	"github.com/navarch-io/navarch/pkg/internal/controllertest"
)

func TestTaint(t *testing.T) { controllertest.RunSpecs(t, "Taint") }
