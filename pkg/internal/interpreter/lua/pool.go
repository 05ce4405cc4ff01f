package lua

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/navarch-io/navarch/pkg/internal/interpreter"
)

const (
	// maxChildren is how many calls run at once. All slow scripts share one child.
	maxChildren = 3
	idleFor     = time.Minute
	// answerWithin stops a child that is too broken to enforce its own time limit. It includes the start of the child.
	answerWithin = 20 * time.Second
	// exitFatal is how a Go program ends when it cannot go on, as when it is refused memory.
	exitFatal = 2
)

// pool holds the children.
type pool struct {
	slots, slowSlots chan struct{}
	mu               sync.Mutex
	idle             []*child
}

func newPool() *pool {
	return &pool{slots: make(chan struct{}, maxChildren), slowSlots: make(chan struct{}, 1)}
}

func (p *pool) ask(req request, slow bool) (reply, error) {
	if slow {
		p.slowSlots <- struct{}{}
		defer func() { <-p.slowSlots }()
	}
	p.slots <- struct{}{}
	defer func() { <-p.slots }()

	// If a child dies, the call is repeated in a new one that reports each line, so that the error can name the line.
	for ; ; req.Follow = true {
		c, err := p.take(req.Follow)
		if err != nil {
			return reply{}, fmt.Errorf("starting the process that runs Lua: %w", err)
		}
		answer, line, err := c.ask(req)
		switch {
		case err == nil && (answer.Failure == nil || !answer.Failure.AtLimit):
			p.put(c)
			return answer, nil
		case err == nil:
			_ = c.end() // It may hold much memory.
			return answer, nil
		}
		if cause := c.end(); req.Follow {
			return exitError(errors.Join(cause, err), line)
		}
	}
}

// exitError explains why a child died at a line of its script.
func exitError(cause error, line int) (reply, error) {
	failure := &interpreter.ScriptError{Line: line, AtLimit: true}
	exit, _ := errors.AsType[*exec.ExitError](cause)
	switch {
	case exit != nil && exit.ExitCode() == exitTooSlow:
		failure.Message = errTooSlow.Error()
	case exit != nil && (exit.ExitCode() == exitTooBig || exit.ExitCode() == exitFatal):
		failure.Message = errTooBig.Error()
	case exit != nil:
		failure.Message = fmt.Sprintf("the process that ran it ended (%v)", exit)
	default:
		return reply{}, fmt.Errorf("the process that runs Lua did not answer: %w", cause)
	}
	return reply{Failure: failure}, nil
}

func (p *pool) take(fresh bool) (*child, error) {
	p.mu.Lock()
	if last := len(p.idle) - 1; last >= 0 && !fresh {
		defer p.mu.Unlock()
		c := p.idle[last]
		p.idle = p.idle[:last]
		c.retire.Stop()
		return c, nil
	}
	p.mu.Unlock()
	return startChild()
}

func (p *pool) put(c *child) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.idle = append(p.idle, c)
	c.retire = time.AfterFunc(idleFor, func() {
		p.mu.Lock()
		i := slices.Index(p.idle, c)
		if i >= 0 {
			p.idle = slices.Delete(p.idle, i, i+1)
		}
		p.mu.Unlock()
		if i >= 0 {
			_ = c.end()
		}
	})
}

// child is the parent's end of one process. The process ends by itself when the parent does, as its input closes.
type child struct {
	cmd      *exec.Cmd
	kill     context.CancelFunc
	requests io.Writer
	replies  *json.Decoder
	retire   *time.Timer
}

func startChild() (*child, error) {
	// On Linux this name holds even after an upgrade has replaced the file.
	self := "/proc/self/exe"
	if _, err := os.Stat(self); runtime.GOOS != "linux" || err != nil {
		if self, err = os.Executable(); err != nil {
			return nil, err
		}
	}
	ctx, kill := context.WithCancel(context.Background())
	cmd := exec.CommandContext(ctx, self)
	cmd.Args = []string{"navarch-lua"}
	// It gets none of our environment. The second thread is for the watchdog.
	cmd.Env = []string{childVariable + "=1", "TZ=UTC", "GOMAXPROCS=2", fmt.Sprint("GOMEMLIMIT=", memoryLimit*3/4)}
	requests, inErr := cmd.StdinPipe()
	replies, outErr := cmd.StdoutPipe()
	err := errors.Join(inErr, outErr)
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		kill()
		return nil, err
	}
	return &child{cmd: cmd, kill: kill, requests: requests, replies: json.NewDecoder(replies)}, nil
}

// ask returns the answer, or else the last line that the child reported.
func (c *child) ask(req request) (_ reply, line int, err error) {
	defer time.AfterFunc(answerWithin, c.kill).Stop()
	err = json.NewEncoder(c.requests).Encode(req)
	for err == nil {
		var answer reply
		if err = c.replies.Decode(&answer); err == nil && answer.Line == 0 {
			return answer, 0, nil
		}
		if answer.Line != 0 {
			line = answer.Line
		}
	}
	return reply{}, line, err
}

// end returns how the process ended.
func (c *child) end() error {
	c.kill()
	return c.cmd.Wait()
}
