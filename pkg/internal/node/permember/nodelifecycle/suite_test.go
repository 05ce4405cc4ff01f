package nodelifecycle_test

import (
	"testing"

	"github.com/navarch-io/navarch/pkg/internal/controllertest"
)

func TestNodeLifecycle(t *testing.T) { controllertest.RunSpecs(t, "Node lifecycle") }
