package view_test

import (
	"testing"

	"github.com/navarch-io/navarch/pkg/internal/controllertest"
)

func TestView(t *testing.T) { controllertest.RunSpecs(t, "View") }
