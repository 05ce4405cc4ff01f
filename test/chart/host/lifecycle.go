//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
)

const (
	// lockFile holds the ID of the host's first process, and is locked for as long as the host runs.
	lockFile  = "host.pid"
	readyFile = "ready"
)

// pid is 0 unless the host runs.
func (h host) pid() (pid int) {
	lock, err := os.Open(h.path(lockFile))
	if err != nil {
		return 0
	}
	defer lock.Close()
	if syscall.Flock(int(lock.Fd()), syscall.LOCK_SH|syscall.LOCK_NB) != nil {
		_, _ = fmt.Fscan(lock, &pid)
	}
	return pid
}

func (h host) up(ctx context.Context) error {
	if h.pid() == 0 {
		if err := h.down(ctx); err != nil {
			return err
		}
		if err := h.start(ctx); err != nil {
			return errors.Join(err, h.stop(context.WithoutCancel(ctx)))
		}
	}
	return h.load(ctx, "")
}

func (h host) start(ctx context.Context) error {
	for _, folder := range []string{"bin", "logs"} {
		if err := os.MkdirAll(h.path(folder), 0o700); err != nil {
			return err
		}
	}
	lock, err := os.Create(h.path(lockFile))
	if err != nil {
		return err
	}
	defer lock.Close()
	if err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); err != nil {
		return fmt.Errorf("locking %s: %w", lock.Name(), err)
	}
	if err := h.gatherPrograms(ctx); err != nil {
		return err
	}
	log, err := os.Create(h.path("logs", "host.log"))
	if err != nil {
		return err
	}
	defer log.Close()

	began := time.Now()
	command := exec.Command(h.path("bin", "host"), "serve") //nolint:noctx // It must outlive any context.
	command.Dir, command.Env = string(h), h.environment()
	command.Stdout, command.Stderr, command.ExtraFiles = log, log, []*os.File{lock}
	command.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Cloneflags: syscall.CLONE_NEWNET | syscall.CLONE_NEWNS | syscall.CLONE_NEWPID}
	if err := command.Start(); err != nil {
		return fmt.Errorf("making the host's namespaces: %w", err)
	}
	if _, err := fmt.Fprint(lock, command.Process.Pid); err != nil {
		return errors.Join(err, command.Process.Kill())
	}
	exited := make(chan error, 1)
	go func() { exited <- command.Wait() }()
	return wait.PollUntilContextCancel(ctx, 200*time.Millisecond, true, func(context.Context) (bool, error) {
		if len(exited) > 0 {
			said, _ := os.ReadFile(log.Name())
			return false, fmt.Errorf("the host did not start; its logs are in %s\n%s", h.path("logs"), said)
		}
		_, err := os.Stat(h.path(readyFile))
		if err == nil {
			fmt.Fprintf(os.Stderr, "The host in %s started in %.0f s\n", h, time.Since(began).Seconds())
		}
		return err == nil, nil
	})
}

// gatherPrograms links everything that the host and the specs run into one folder.
func (h host) gatherPrograms(ctx context.Context) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	if _, err := output(ctx, "cp", self, h.path("bin", "host")); err != nil {
		return err
	}
	if err := h.buildCLI(ctx); err != nil {
		return err
	}
	for _, name := range strings.Fields("coredns etcd etcdctl etcdutl helm kube-apiserver kube-controller-manager kube-scheduler kube-proxy kubelet kubectl") {
		path, err := output(ctx, h.path("bin", "navarch"), "sandbox", "which", name)
		if err != nil {
			return err
		}
		if err := os.Symlink(path, h.path("bin", name)); err != nil {
			return err
		}
	}
	return nil
}

// environment has no proxy, which could not be reached, and none of the developer's settings for helm and kubectl.
func (h host) environment() []string {
	own := map[string]string{
		dirVariable: string(h), "PATH": h.path("bin") + ":" + os.Getenv("PATH") + ":/usr/sbin:/sbin",
		"KUBECONFIG": h.path("kubeconfig"), "KUBECACHEDIR": h.path("cache", "kubectl"),
		"HELM_CACHE_HOME": h.path("cache", "helm"), "HELM_CONFIG_HOME": h.path("cache", "helm"), "HELM_DATA_HOME": h.path("cache", "helm"),
		"CONTAINERD_ADDRESS": h.socket(), "CONTAINERD_NAMESPACE": "k8s.io",
	}
	var variables []string
	for _, variable := range os.Environ() {
		name, _, _ := strings.Cut(variable, "=")
		if own[name] == "" && !strings.HasSuffix(strings.ToLower(name), "_proxy") && !strings.HasPrefix(name, "HELM_") {
			variables = append(variables, variable)
		}
	}
	for name, value := range own {
		variables = append(variables, name+"="+value)
	}
	return variables
}

// become replaces this process with a command in the host's network.
func (h host) become(command ...string) error {
	pid := h.pid()
	if pid == 0 {
		return fmt.Errorf("no host runs in %s: start one with `make chart-host`", h)
	}
	nsenter, err := exec.LookPath("nsenter")
	if err != nil {
		return err
	}
	return syscall.Exec(nsenter, append([]string{"nsenter", fmt.Sprintf("--net=/proc/%d/ns/net", pid), "--"}, command...), h.environment())
}

// run leaves the logs of a failure where they are.
func (h host) run(ctx context.Context, args []string) error {
	kept := h.pid() != 0
	err := h.up(ctx)
	if err == nil {
		command := exec.CommandContext(ctx, h.path("bin", "host"), append([]string{"exec"}, args...)...)
		command.Stdout, command.Stderr = os.Stdout, os.Stderr
		err = command.Run()
	}
	switch {
	case kept:
		return err
	case err != nil:
		return errors.Join(fmt.Errorf("%w; the logs are in %s", err, h.path("logs")), h.stop(context.WithoutCancel(ctx)))
	}
	return h.down(ctx)
}

// stop ends the first process, and the kernel then ends every other in its namespace.
func (h host) stop(ctx context.Context) error {
	if pid := h.pid(); pid > 0 {
		if err := syscall.Kill(pid, syscall.SIGKILL); err != nil {
			return err
		}
	}
	// The containers' control groups are all that would outlive it. One cannot be removed while it has a process.
	containers, _ := os.ReadDir(h.path("containerd", "state", "io.containerd.runtime.v2.task", "k8s.io"))
	err := wait.PollUntilContextTimeout(ctx, 100*time.Millisecond, time.Minute, true, func(context.Context) (bool, error) {
		gone := h.pid() == 0
		for _, container := range containers {
			for _, group := range controlGroups(container.Name()) {
				gone = os.Remove(group) == nil && gone
			}
		}
		return gone, nil
	})
	if err != nil {
		return fmt.Errorf("waiting for the host's processes to end: %w", err)
	}
	for _, group := range controlGroups("") {
		_ = os.Remove(group) // It stays if another host uses it.
	}
	return nil
}

// controlGroups finds a container's in both versions' layouts, or with no ID their parent.
func controlGroups(id string) []string {
	first, _ := filepath.Glob(filepath.Join("/sys/fs/cgroup/*/k8s.io", id))
	second, _ := filepath.Glob(filepath.Join("/sys/fs/cgroup/k8s.io", id))
	return append(first, second...)
}

func (h host) down(ctx context.Context) error {
	if _, err := os.Stat(h.path(lockFile)); errors.Is(err, fs.ErrNotExist) {
		if entries, _ := os.ReadDir(string(h)); len(entries) > 0 {
			return fmt.Errorf("%s holds other files: name an empty or new folder in %s", h, dirVariable)
		}
		return nil
	}
	if err := h.stop(ctx); err != nil {
		return err
	}
	return os.RemoveAll(string(h))
}
