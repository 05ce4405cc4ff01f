package migrate

import (
	"testing"

	"github.com/navarch-io/navarch/pkg/internal/controllertest"
)

func TestMigrate(t *testing.T) { controllertest.RunSpecs(t, "Migrate") }
