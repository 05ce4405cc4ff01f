package health_test

import (
	"testing"

	"github.com/navarch-io/navarch/pkg/internal/controllertest"
)

func TestHealth(t *testing.T) { controllertest.RunSpecs(t, "Health") }
