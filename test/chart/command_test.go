//go:build chart

package chart

import (
	"context"
	"os"
	"time"

	"github.com/navarch-io/navarch/test/harness"
)

// Command is a program that is about to be run.
type Command = harness.Command

// Run prepares a program. helm, kubectl, navarch, etcdctl and ctr are on PATH, and KUBECONFIG is the host's.
func Run(ctx context.Context, env []string, path string, args ...string) *Command {
	return harness.Run(ctx, append([]string{"KUBECONFIG=" + os.Getenv("KUBECONFIG"), "NAVARCH_BACKUP_PASSPHRASE=only for the chart's tests"}, env...), path, args...).Within(10 * time.Minute)
}
