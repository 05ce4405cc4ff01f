package lua

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"regexp"
	"runtime/metrics"
	"strconv"
	"strings"
	"time"

	glua "github.com/yuin/gopher-lua"
	"github.com/yuin/gopher-lua/parse"
	"k8s.io/utils/lru"

	"github.com/navarch-io/navarch/pkg/internal/interpreter"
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

// chunkName is what the virtual machine calls a script in its messages.
const chunkName = "script"

const maxMessage = 512

var (
	position        = regexp.MustCompile(chunkName + `:(\d+):`)
	leadingPosition = regexp.MustCompile(`^(\s*` + chunkName + `:\d+:)+\s*`)
)

// answer runs one request in a state of its own, so that nothing passes from one call to the next.
func answer(req request, compiled *lru.Cache, follow func(line int)) (out reply) {
	var args []any
	if err := decode(req.Args, &args); err != nil {
		return reply{Failure: &interpreter.ScriptError{Message: err.Error()}}
	}
	var printed strings.Builder
	state := newState(&printed)
	defer state.Close()
	values := newConverter(state)
	inputs := make([]glua.LValue, len(args))
	for i, arg := range args {
		inputs[i] = values.toLua(arg)
	}

	started := time.Now()
	ctx, stop := bounded()
	defer stop()
	defer func() { out.Printed, out.Took = printed.String(), time.Since(started) }()
	code, failure := compile(req.Source, compiled)
	if failure != nil {
		return reply{Failure: failure}
	}
	state.SetContext(ctx)
	if follow != nil {
		state.SetContext(&follower{Context: ctx, state: state, report: follow})
	}
	if err := state.CallByParam(glua.P{Fn: state.NewFunctionFromProto(code), Protect: true}); err != nil {
		return reply{Failure: explain(ctx, err)}
	}
	function, ok := state.GetGlobal(req.Function).(*glua.LFunction)
	if !ok {
		return reply{Failure: &interpreter.ScriptError{Message: "it does not define the global function " + req.Function}}
	}
	if req.Check {
		return reply{}
	}
	if err := state.CallByParam(glua.P{Fn: function, NRet: 2, Protect: true}, inputs...); err != nil {
		return reply{Failure: explain(ctx, err)}
	}

	results := make([]any, 2)
	var err error
	for i := 0; i < len(results) && err == nil; i++ {
		results[i], err = values.fromLua(state.Get(i-len(results)), args...)
	}
	if err == nil {
		out.Results, err = json.Marshal(results)
	}
	if err != nil {
		return reply{Failure: &interpreter.ScriptError{Message: clip("its result " + err.Error())}}
	}
	return out
}

func compile(source string, compiled *lru.Cache) (*glua.FunctionProto, *interpreter.ScriptError) {
	if code, ok := compiled.Get(source); ok {
		return code.(*glua.FunctionProto), nil
	}
	var code *glua.FunctionProto
	chunk, err := parse.Parse(strings.NewReader(source), chunkName)
	if err == nil {
		code, err = glua.Compile(chunk, chunkName)
	}
	if err == nil {
		compiled.Add(source, code)
		return code, nil
	}
	failure := &interpreter.ScriptError{Message: err.Error()}
	if syntax, ok := errors.AsType[*parse.Error](err); ok {
		failure.Line, failure.Message = syntax.Pos.Line, fmt.Sprintf("%s near '%s'", syntax.Message, syntax.Token)
		if syntax.Pos.Line == parse.EOF {
			failure.Line, failure.Message = strings.Count(strings.TrimRight(source, "\n"), "\n")+1, syntax.Message+" at the end of the script"
		}
	} else if semantic, ok := errors.AsType[*glua.CompileError](err); ok {
		failure.Line, failure.Message = semantic.Line, semantic.Message
	}
	failure.Message = clip("it does not compile: " + failure.Message)
	return nil, failure
}

// explain finds the line in an error's message or, for one that was thrown without it, in its stack.
func explain(ctx context.Context, err error) *interpreter.ScriptError {
	failure := &interpreter.ScriptError{Message: err.Error()}
	if thrown, ok := errors.AsType[*glua.ApiError](err); ok {
		failure.Message = thrown.Object.String()
		if found := position.FindStringSubmatch(leadingPosition.FindString(failure.Message) + thrown.StackTrace); found != nil {
			failure.Line, _ = strconv.Atoi(found[1])
		}
		// The text of a table is its address, and would make each failure look new.
		if kind := thrown.Object.Type(); kind == glua.LTTable || kind == glua.LTFunction {
			failure.Message = "it threw a " + kind.String()
		}
	}
	failure.Message = clip(leadingPosition.ReplaceAllString(failure.Message, ""))
	if ctx.Err() != nil {
		failure.Message, failure.AtLimit = context.Cause(ctx).Error(), true
	}
	return failure
}

func clip(message string) string {
	if len(message) > maxMessage {
		message = strings.ToValidUTF8(message[:maxMessage], "") + "…"
	}
	return strings.Join(strings.Fields(message), " ")
}

// follower reports each line as it is reached. The virtual machine has no hooks, but calls Done before every instruction.
type follower struct {
	context.Context
	state  *glua.LState
	report func(line int)
	last   int
}

// Done implements context.Context.
func (f *follower) Done() <-chan struct{} {
	if frame, ok := f.state.GetStack(0); ok {
		if _, err := f.state.GetInfo("l", frame, glua.LNil); err == nil && frame.CurrentLine > 0 && frame.CurrentLine != f.last {
			f.last = frame.CurrentLine
			f.report(f.last)
		}
	}
	return f.Context.Done()
}
