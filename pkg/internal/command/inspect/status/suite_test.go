package status_test

import (
	"testing"

	"github.com/navarch-io/navarch/pkg/internal/controllertest"
)

func TestStatus(t *testing.T) { controllertest.RunSpecs(t, "Status") }
