package sandbox

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"syscall"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
)

// Process is a program that outlives the command that started it.
//
// It inherits a locked file that holds its process ID. The lock ends with the process, so an ID that
// the system has since given to another program is never mistaken for ours.
type Process struct {
	Name    string   `json:"name"`
	Command []string `json:"command"`
	Env     []string `json:"env,omitempty"`
	// Dir holds its log and its lock.
	Dir string `json:"dir"`
}

// Log is the file that takes its output.
func (p Process) Log() string { return filepath.Join(p.Dir, p.Name+".log") }

func (p Process) lock() string { return filepath.Join(p.Dir, p.Name+".pid") }

// Start does nothing if the process is running.
func (p Process) Start() error {
	if err := os.MkdirAll(p.Dir, 0o700); err != nil {
		return err
	}
	lock, err := os.OpenFile(p.lock(), os.O_CREATE|os.O_RDWR, 0o600)
	if err != nil {
		return err
	}
	defer lock.Close()
	if err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); errors.Is(err, syscall.EWOULDBLOCK) {
		return nil
	} else if err != nil {
		return fmt.Errorf("locking %s: %w", p.lock(), err)
	}
	if err := lock.Truncate(0); err != nil {
		return err
	}
	log, err := os.OpenFile(p.Log(), os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()

	command := exec.Command(p.Command[0], p.Command[1:]...) //nolint:noctx // It must outlive any context.
	command.Dir, command.Env = p.Dir, append(os.Environ(), p.Env...)
	command.Stdout, command.Stderr, command.ExtraFiles = log, log, []*os.File{lock}
	command.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if err := command.Start(); err != nil {
		return fmt.Errorf("starting %s: %w", p.Name, err)
	}
	go func() { _ = command.Wait() }()
	if _, err := lock.WriteString(strconv.Itoa(command.Process.Pid)); err != nil {
		return errors.Join(err, command.Process.Kill())
	}
	return nil
}

// PID is 0 if the process is not running.
func (p Process) PID() int {
	lock, err := os.Open(p.lock())
	if err != nil {
		return 0
	}
	defer lock.Close()
	if syscall.Flock(int(lock.Fd()), syscall.LOCK_SH|syscall.LOCK_NB) == nil {
		// Closing the file would not release the lock while a child that is being forked still shares the descriptor.
		_ = syscall.Flock(int(lock.Fd()), syscall.LOCK_UN)
		return 0
	}
	var pid int
	_, _ = fmt.Fscan(lock, &pid)
	return pid
}

// Stop asks the process to end, and kills it after grace.
func (p Process) Stop(ctx context.Context, grace time.Duration) error {
	end := func(signal syscall.Signal, timeout time.Duration) error {
		pid := p.PID()
		if pid <= 0 {
			return nil
		}
		if err := syscall.Kill(pid, signal); err != nil && !errors.Is(err, syscall.ESRCH) {
			return err
		}
		return wait.PollUntilContextTimeout(ctx, 20*time.Millisecond, timeout, true, func(context.Context) (bool, error) { return p.PID() == 0, nil })
	}
	if grace > 0 && end(syscall.SIGTERM, grace) == nil {
		return nil
	}
	if err := end(syscall.SIGKILL, 10*time.Second); err != nil {
		return fmt.Errorf("stopping %s: %w", p.Name, err)
	}
	return nil
}

// LogTail is the end of the log.
func (p Process) LogTail() string {
	log, _ := os.ReadFile(p.Log())
	lines := bytes.Split(bytes.TrimSpace(log), []byte("\n"))
	return string(bytes.Join(lines[max(0, len(lines)-5):], []byte("\n")))
}
