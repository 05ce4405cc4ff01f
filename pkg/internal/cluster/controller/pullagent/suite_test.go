package pullagent

import (
	"testing"

	"github.com/navarch-io/navarch/pkg/internal/controllertest"
)

func TestAgents(t *testing.T) { controllertest.RunSpecs(t, "Agents") }
