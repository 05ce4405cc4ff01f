// Package lua runs interpreter scripts in child processes, because Go cannot limit the memory of one script inside a process.
package lua

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"sync"
	"time"

	"k8s.io/utils/lru"

	"github.com/navarch-io/navarch/pkg/internal/interpreter"
)

// These are the limits of one call.
const (
	timeLimit   = time.Second
	memoryLimit = 128 << 20
	resultLimit = 4 << 20
	stringLimit = 1_000_000
)

// The callers are queue workers that all kinds share. So a caller waits only briefly for a script that is in use or known to be slow.
const (
	// A script counts as slow for slowFor after a call that took longer than slowCall.
	slowCall = 250 * time.Millisecond
	slowFor  = 10 * time.Second
	// overrunFor is how long a script counts as slow after it has exceeded a limit.
	overrunFor = 10 * time.Minute
	// maxWait is how long a caller waits for its turn, or for a slow script. The call then goes on without the caller.
	maxWait = 100 * time.Millisecond
	// retryAfter is how long a call that exceeded a limit is not repeated. It is multiplied by the number of stored results.
	retryAfter = 15 * time.Second
	// keepResultFor is how long the result of an abandoned call is stored.
	keepResultFor = time.Minute
)

// ErrBusy says that a script has not answered yet. Repeat the call later to get the answer.
var ErrBusy = errors.New("the script is slow, and has not answered for this object yet")

// Runner is safe for concurrent use. It starts children as they are needed, and they end when idle.
type Runner struct {
	pool    *pool
	mu      sync.Mutex
	scripts *lru.Cache
}

// New returns a Runner.
func New() *Runner { return &Runner{pool: newPool(), scripts: lru.New(1024)} }

// script holds the calls of one script. They run one at a time, so that no script can occupy every child.
// The Runner's lock guards it.
type script struct {
	running *call
	// results has, by the hash of their input, the calls that exceeded a limit or were abandoned.
	results   map[[sha256.Size]byte]*call
	slowUntil time.Time
	// lastOverrun is the last failure at a limit. The script counts as slow until overrunUntil.
	lastOverrun  error
	overrunUntil time.Time
}

type call struct {
	started time.Time
	done    chan struct{}
	// abandoned is set when the caller has stopped waiting.
	abandoned bool
	reply     reply
	err       error
	expires   time.Time
}

// Run calls a function that a script defines. It returns ErrBusy if it stops waiting, as it also does when ctx ends.
func (r *Runner) Run(ctx context.Context, source, function string, args ...any) ([]any, error) {
	answer, err := r.submit(ctx, request{Source: source, Function: function}, args, false)
	return answer.values(err)
}

// Await is like Run, but waits until the script answers or ctx ends. It also returns what the script printed.
func (r *Runner) Await(ctx context.Context, source, function string, args ...any) (results []any, printed string, err error) {
	answer, err := r.submit(ctx, request{Source: source, Function: function}, args, true)
	results, err = answer.values(err)
	return results, answer.Printed, err
}

func (r reply) values(err error) (results []any, _ error) {
	if err == nil {
		err = decode(r.Results, &results)
	}
	return results, err
}

// Check reports whether a script compiles, and defines a function. It waits as Await does.
func (r *Runner) Check(ctx context.Context, source, function string) error {
	_, err := r.submit(ctx, request{Source: source, Function: function, Check: true}, nil, true)
	return err
}

func (r *Runner) submit(ctx context.Context, req request, args []any, wait bool) (_ reply, err error) {
	req.Args, err = json.Marshal(args)
	if err != nil {
		return reply{}, fmt.Errorf("encoding the script's input: %w", err)
	}
	input, arrived := sha256.Sum256(req.Args), time.Now()
	r.mu.Lock()
	defer r.mu.Unlock()
	s := r.scriptOf(req)
	for {
		if c := s.results[input]; c != nil && time.Now().Before(c.expires) {
			return c.reply, c.err
		}
		c, mine := s.running, s.running == nil
		if mine {
			c = &call{started: time.Now(), done: make(chan struct{})}
			s.running = c
			go r.execute(s, c, req, input, s.isSlow())
		}
		var giveUp <-chan time.Time
		if !wait && (!mine || s.isSlow()) {
			giveUp = time.After(maxWait - max(time.Since(c.started), time.Since(arrived)))
		}
		r.mu.Unlock()
		select {
		case <-c.done:
		case <-giveUp:
		case <-ctx.Done():
		}
		r.mu.Lock()
		if s.running == c {
			c.abandoned = c.abandoned || mine
			if wait {
				return reply{}, ctx.Err()
			}
			return reply{}, s.busy()
		}
		if mine {
			return c.reply, c.err
		}
	}
}

func (r *Runner) scriptOf(req request) *script {
	type key struct{ source, function string }
	if s, ok := r.scripts.Get(key{req.Source, req.Function}); ok {
		return s.(*script)
	}
	s := &script{results: map[[sha256.Size]byte]*call{}}
	r.scripts.Add(key{req.Source, req.Function}, s)
	return s
}

func (r *Runner) execute(s *script, c *call, req request, input [sha256.Size]byte, slow bool) {
	answer, err := r.pool.ask(req, slow)
	r.mu.Lock()
	defer r.mu.Unlock()
	now := time.Now()
	maps.DeleteFunc(s.results, func(_ [sha256.Size]byte, old *call) bool { return now.After(old.expires) })
	if answer.Failure != nil {
		err = answer.Failure
	}
	c.reply, c.err = answer, err
	if answer.Took > slowCall {
		s.slowUntil = now.Add(slowFor)
	}
	switch {
	case answer.Failure != nil && answer.Failure.AtLimit:
		// The delay grows with the number of failing inputs, so that they cannot keep the script busy between them.
		s.results[input] = c
		c.expires = now.Add(retryAfter * time.Duration(len(s.results)))
		s.lastOverrun, s.overrunUntil = err, c.expires.Add(overrunFor)
	case c.abandoned:
		s.results[input], c.expires = c, now.Add(keepResultFor)
	}
	s.running = nil
	close(c.done)
}

func (s *script) isSlow() bool {
	return time.Now().Before(s.slowUntil) || time.Now().Before(s.overrunUntil)
}

func (s *script) busy() error {
	if time.Now().After(s.overrunUntil) {
		return ErrBusy
	}
	return fmt.Errorf("%w; an earlier call failed at %s", ErrBusy, s.lastOverrun.Error())
}

// request is one line of JSON from parent to child.
type request struct {
	Source, Function string
	Args             json.RawMessage
	// Check makes the child load the script without calling the function.
	Check bool
	// Follow makes the child report each line that it reaches, before its answer.
	Follow bool
}

// reply is one line of JSON from child to parent.
type reply struct {
	// Line is set in the reports that Follow asks for, which hold nothing else.
	Line    int                      `json:",omitempty"`
	Results json.RawMessage          `json:",omitempty"`
	Printed string                   `json:",omitempty"`
	Took    time.Duration            `json:",omitempty"`
	Failure *interpreter.ScriptError `json:",omitempty"`
}
