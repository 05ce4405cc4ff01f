package lua

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"runtime/metrics"
	"time"

	"k8s.io/utils/lru"
)

// childVariable is set in the environment of a child.
const childVariable = "NAVARCH_LUA_CHILD"

// A child exits with one of these codes when a script has exceeded a limit and cannot be interrupted.
const (
	exitTooSlow = 70
	exitTooBig  = 71
)

const (
	watchEvery = 2 * time.Millisecond
	// grace is how long a script has to notice that it was interrupted. It cannot notice inside a library function.
	grace = 250 * time.Millisecond
)

var (
	errTooSlow = fmt.Errorf("it ran for more than %v", timeLimit)
	errTooBig  = fmt.Errorf("it used more than %d MiB of memory", memoryLimit>>20)
)

// A child is this same executable. It takes over in init, and not in main, so that every program and test
// that imports this package can serve as its own child.
func init() {
	if os.Getenv(childVariable) != "" {
		serve()
		os.Exit(0)
	}
}

func serve() {
	capMemory()
	requests, replies := json.NewDecoder(os.Stdin), json.NewEncoder(os.Stdout)
	compiled := lru.New(256)
	for {
		var req request
		if requests.Decode(&req) != nil {
			return
		}
		var follow func(line int)
		if req.Follow {
			follow = func(line int) { _ = replies.Encode(reply{Line: line}) }
		}
		if replies.Encode(answer(req, compiled, follow)) != nil {
			return
		}
	}
}

// bounded returns a context that ends when a limit is passed, with the limit as its cause. If stop is not
// called soon after that, the process ends.
func bounded() (_ context.Context, stop func()) {
	ctx, cancel := context.WithCancelCause(context.Background())
	stopped := make(chan struct{})
	deadline := time.Now().Add(timeLimit)
	go func() {
		tick := time.NewTicker(watchEvery)
		defer tick.Stop()
		heap := []metrics.Sample{{Name: "/memory/classes/heap/objects:bytes"}}
		code := 0
		for late := time.Duration(0); late < grace; {
			select {
			case <-stopped:
				return
			case <-tick.C:
			}
			switch metrics.Read(heap); {
			case code != 0:
				late += watchEvery
			case heap[0].Value.Uint64() > memoryLimit:
				code = exitTooBig
				cancel(errTooBig)
			case time.Now().After(deadline):
				code = exitTooSlow
				cancel(errTooSlow)
			}
		}
		os.Exit(code)
	}()
	return ctx, func() {
		close(stopped)
		cancel(nil)
	}
}
