package quota_test

import (
	"testing"

	"github.com/navarch-io/navarch/pkg/internal/controllertest"
)

func TestQuota(t *testing.T) { controllertest.RunSpecs(t, "Quota") }
