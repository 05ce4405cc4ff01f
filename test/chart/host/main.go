//go:build linux

// Command host runs the cluster that the chart's specs install on: one Node with a real kubelet, and two members.
//
// It all lives in network, mount and process namespaces of its own, with no way out, and so needs root.
// Run it from the top of the repository, through hack/release.mk.
package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
)

const usage = `usage: host up              start the host, unless it runs, and load Navarch's image
       host load [TAG]      build navarch and its image from this tree, and load it; TAG is the chart's by default
       host exec COMMAND    run a command in the host's network, with its kubeconfig, helm, kubectl and navarch
       host run COMMAND     up, exec and down; a host that ran before stays
       host dns             serve cluster DNS until interrupted
       host down            stop the host and delete its data`

// dirVariable names the host's folder. Each folder can have a host of its own.
const dirVariable = "NAVARCH_CHART_HOST"

// host is the path of a host's folder.
type host string

func (h host) path(elements ...string) string {
	return filepath.Join(append([]string{string(h)}, elements...)...)
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := dispatch(ctx, os.Args[1:])
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "error:", err)
		os.Exit(1)
	}
}

func dispatch(ctx context.Context, args []string) error {
	if len(args) == 0 {
		return errors.New(usage)
	}
	verb, args := args[0], args[1:]
	if verb == "pause" { // What holds a pod's namespaces.
		<-ctx.Done()
		return nil
	}
	if os.Geteuid() != 0 {
		return errors.New("a kubelet needs root: use sudo, best on a machine that can be thrown away")
	}
	dir, err := filepath.Abs(cmp.Or(os.Getenv(dirVariable), filepath.Join(os.TempDir(), "navarch-chart-host")))
	if err != nil {
		return err
	}
	switch h := host(dir); {
	case verb == "up":
		return h.up(ctx)
	case verb == "load":
		return h.load(ctx, cmp.Or(args...))
	case verb == "exec" && len(args) > 0:
		return h.become(args...)
	case verb == "run" && len(args) > 0:
		return h.run(ctx, args)
	case verb == "dns":
		return h.become("coredns", "-conf", h.path("Corefile"))
	case verb == "down":
		return h.down(ctx)
	case verb == "serve" && os.Getpid() == 1:
		return h.serve(ctx)
	}
	return errors.New(usage)
}

// output runs a command to its end. What it says on standard error is shown as it comes.
func output(ctx context.Context, program string, args ...string) (string, error) {
	command := exec.CommandContext(ctx, program, args...)
	command.Stderr = os.Stderr
	out, err := command.Output()
	if err != nil {
		return "", fmt.Errorf("%s: %w", command, err)
	}
	return strings.TrimSpace(string(out)), nil
}
