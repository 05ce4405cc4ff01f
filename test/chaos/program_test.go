//go:build chaos

package chaos

import (
	"bytes"
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

// Program is a manager or an agent. Like a Pod's container, it is started again whenever it exits.
type Program struct {
	log *os.File
	// held keeps it from being started.
	held sync.Mutex

	mu      sync.Mutex
	process *os.Process
	exited  chan struct{}
	leads   bool
}

// startProgram runs navarch-manager for as long as the calling spec, container or suite lasts.
func startProgram(name string, args ...string) *Program {
	GinkgoHelper()
	log, err := os.Create(filepath.Join(*logs, name+".log"))
	Expect(err).NotTo(HaveOccurred())
	p := &Program{log: log}
	background(func(ctx context.Context) {
		defer log.Close()
		for ctx.Err() == nil {
			p.run(ctx, args)
			pass(ctx, 300*time.Millisecond)
		}
	})
	return p
}

func (p *Program) run(ctx context.Context, args []string) {
	command := exec.CommandContext(ctx, *managerPath, append(args, "--metrics-bind-address=0", "--health-probe-bind-address=0")...)
	command.Stdout, command.Stderr = p, p
	exited := make(chan struct{})
	defer close(exited)
	p.held.Lock()
	p.mu.Lock()
	err := command.Start()
	p.process, p.exited = command.Process, exited
	p.mu.Unlock()
	p.held.Unlock()
	if ctx.Err() == nil {
		Expect(err).NotTo(HaveOccurred())
	}
	_ = command.Wait()
	p.mu.Lock()
	defer p.mu.Unlock()
	p.leads = false
}

// Write receives the program's output.
func (p *Program) Write(output []byte) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.leads = p.leads || bytes.Contains(output, []byte("acquired lease"))
	return p.log.Write(output)
}

// Leads reports whether it has won the election.
func (p *Program) Leads() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.leads
}

// Stop sends a signal and waits for the exit. The program stays down until the result is called.
func (p *Program) Stop(signal os.Signal) (restart func()) {
	GinkgoHelper()
	p.held.Lock()
	p.mu.Lock()
	process, exited := p.process, p.exited
	p.mu.Unlock()
	_ = process.Signal(signal) // It may have just exited by itself.
	restart = sync.OnceFunc(p.held.Unlock)
	select {
	case <-exited:
	case <-time.After(time.Minute):
		restart()
		Fail(p.log.Name() + ": the program has not exited a minute after " + signal.String())
	}
	return restart
}

// Crashes lists the panics and data races in its log.
func (p *Program) Crashes() (found []string) {
	GinkgoHelper()
	log, err := os.ReadFile(p.log.Name())
	Expect(err).NotTo(HaveOccurred())
	for _, sign := range []string{"WARNING: DATA RACE", "panic", "fatal error:"} {
		if at := bytes.Index(log, []byte(sign)); at >= 0 {
			found = append(found, p.log.Name()+": "+string(log[at:min(len(log), at+3000)]))
		}
	}
	return found
}
