// Package lua runs interpreter scripts in child processes, since one script's memory cannot be bounded within ours.
package lua

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"sync"
	"time"

	"k8s.io/utils/lru"

	"github.com/navarch-io/navarch/pkg/internal/interpret"
)

// What one call may use.
const (
	timeLimit   = time.Second
	memoryLimit = 128 << 20
	resultLimit = 4 << 20
	stringLimit = 1_000_000
)

// Callers are the workers of queues that every kind shares, so they do not queue behind a script, nor wait for one that has been slow.
const (
	// slowCall is a call long enough to make its script suspect for slowFor.
	slowCall = 250 * time.Millisecond
	slowFor  = 10 * time.Second
	// suspectFor is how long a script stays suspect after going over a limit.
	suspectFor = 10 * time.Minute
	// patience is how long callers wait for their turn, and for a suspect's answer. The call then goes on without them.
	patience = 100 * time.Millisecond
	// retryAfter is how long a call that went over a limit is not repeated, for each such call that is remembered.
	retryAfter = 15 * time.Second
	// collectWithin is how long the result of a call that its caller has left is kept.
	collectWithin = time.Minute
)

// ErrBusy says that a slow script has not answered yet. The same call gets the answer later.
var ErrBusy = errors.New("the script is slow, and has not answered for this object yet")

// Runner is safe for concurrent use. It starts children as they are needed, and they end when idle.
type Runner struct {
	pool  *pool
	mu    sync.Mutex
	lanes *lru.Cache
}

// New returns a Runner.
func New() *Runner { return &Runner{pool: newPool(), lanes: lru.New(1024)} }

// lane holds one script's calls, which run one at a time so that no script can take every child.
// The Runner's lock guards it.
type lane struct {
	running *call
	// kept has the calls that went over a limit, and those that their callers left, by input.
	kept      map[[sha256.Size]byte]*call
	slowUntil time.Time
	// overran is the last failure at a limit, which counts against the script until suspectUntil.
	overran      error
	suspectUntil time.Time
}

type call struct {
	started time.Time
	done    chan struct{}
	// left is set when the caller has stopped waiting.
	left    bool
	reply   reply
	err     error
	expires time.Time
}

// Run implements interpret.Runner.
func (r *Runner) Run(source, function string, args ...any) ([]any, error) {
	answer, err := r.submit(request{Source: source, Function: function}, args, false)
	return answer.values(err)
}

// Await is Run for a caller that holds up nobody: it never gives ErrBusy. It also returns what the script printed.
func (r *Runner) Await(source, function string, args ...any) (results []any, printed string, err error) {
	answer, err := r.submit(request{Source: source, Function: function}, args, true)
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
func (r *Runner) Check(source, function string) error {
	_, err := r.submit(request{Source: source, Function: function, Check: true}, nil, true)
	return err
}

func (r *Runner) submit(req request, args []any, wait bool) (_ reply, err error) {
	if req.Args, err = json.Marshal(args); err != nil {
		return reply{}, fmt.Errorf("encoding the script's input: %w", err)
	}
	input, arrived := sha256.Sum256(req.Args), time.Now()
	r.mu.Lock()
	defer r.mu.Unlock()
	l := r.lane(req)
	for {
		if c := l.kept[input]; c != nil && time.Now().Before(c.expires) {
			return c.reply, c.err
		}
		c, mine := l.running, l.running == nil
		if mine {
			c = &call{started: time.Now(), done: make(chan struct{})}
			l.running = c
			go r.execute(l, c, req, input, l.suspect())
		}
		var giveUp <-chan time.Time
		if !wait && (!mine || l.suspect()) {
			giveUp = time.After(patience - max(time.Since(c.started), time.Since(arrived)))
		}
		r.mu.Unlock()
		select {
		case <-c.done:
		case <-giveUp:
		}
		r.mu.Lock()
		if l.running == c {
			c.left = c.left || mine
			return reply{}, l.busy()
		}
		if mine {
			return c.reply, c.err
		}
	}
}

func (r *Runner) lane(req request) *lane {
	type key struct{ source, function string }
	if l, ok := r.lanes.Get(key{req.Source, req.Function}); ok {
		return l.(*lane)
	}
	l := &lane{kept: map[[sha256.Size]byte]*call{}}
	r.lanes.Add(key{req.Source, req.Function}, l)
	return l
}

func (r *Runner) execute(l *lane, c *call, req request, input [sha256.Size]byte, suspect bool) {
	answer, err := r.pool.ask(req, suspect)
	r.mu.Lock()
	defer r.mu.Unlock()
	now := time.Now()
	for key, old := range l.kept {
		if now.After(old.expires) {
			delete(l.kept, key)
		}
	}
	if answer.Failure != nil {
		err = answer.Failure
	}
	if c.reply, c.err = answer, err; answer.Took > slowCall {
		l.slowUntil = now.Add(slowFor)
	}
	switch {
	case answer.Failure != nil && answer.Failure.AtLimit:
		// The more there are, the longer each rests, so that together they leave the script free for other objects.
		l.kept[input] = c
		c.expires = now.Add(retryAfter * time.Duration(len(l.kept)))
		l.overran, l.suspectUntil = err, c.expires.Add(suspectFor)
	case c.left:
		l.kept[input], c.expires = c, now.Add(collectWithin)
	}
	l.running = nil
	close(c.done)
}

func (l *lane) suspect() bool {
	return time.Now().Before(l.slowUntil) || time.Now().Before(l.suspectUntil)
}

func (l *lane) busy() error {
	if time.Now().After(l.suspectUntil) {
		return ErrBusy
	}
	return fmt.Errorf("%w; an earlier call failed at %s", ErrBusy, l.overran.Error())
}

// request is one line of JSON from parent to child.
type request struct {
	Source, Function string
	Args             json.RawMessage
	// Check stops short of calling the function.
	Check bool
	// Follow has the child report each line that it comes to, before its answer.
	Follow bool
}

// reply is one line of JSON back.
type reply struct {
	// Line is set in the reports that Follow asks for, which hold nothing else.
	Line    int                    `json:",omitempty"`
	Results json.RawMessage        `json:",omitempty"`
	Printed string                 `json:",omitempty"`
	Took    time.Duration          `json:",omitempty"`
	Failure *interpret.ScriptError `json:",omitempty"`
}
