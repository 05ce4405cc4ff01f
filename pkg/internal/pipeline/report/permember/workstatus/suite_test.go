package workstatus_test

import (
	"testing"

	"github.com/navarch-io/navarch/pkg/internal/controllertest"
)

func TestWorkStatus(t *testing.T) { controllertest.RunSpecs(t, "WorkStatus") }
