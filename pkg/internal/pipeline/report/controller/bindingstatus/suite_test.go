package bindingstatus_test

import (
	"testing"

	"github.com/navarch-io/navarch/pkg/internal/controllertest"
)

func TestBindingStatus(t *testing.T) { controllertest.RunSpecs(t, "BindingStatus") }
