package lua

import (
	"strings"

	glua "github.com/yuin/gopher-lua"
)

const maxPrinted = 16 << 10

// refused are the functions that raise an error, by library. They reach files, load code, or see past tables.
var refused = map[string][]string{
	"_G": {"collectgarbage", "dofile", "load", "loadfile", "loadstring", "getfenv", "setfenv", "getmetatable", "setmetatable",
		"rawequal", "rawget", "rawset", "module", "newproxy", "_printregs"},
	glua.StringLibName: {"gsub", "rep", "dump"},
}

// newState returns a sandboxed state: it has no io library, cannot load files, and has only the clock functions of os.
func newState(printed *strings.Builder) *glua.LState {
	state := glua.NewState(glua.Options{
		SkipOpenLibs: true, CallStackSize: 200, MinimizeStackMemory: true, RegistrySize: 256, RegistryGrowStep: 4096, RegistryMaxSize: 1 << 18,
	})
	for _, open := range []glua.LGFunction{glua.OpenBase, glua.OpenTable, glua.OpenString, glua.OpenMath, glua.OpenOs} {
		open(state)
	}
	state.SetTop(0)
	library := func(name string) *glua.LTable { return state.GetGlobal(name).(*glua.LTable) }

	clock := state.CreateTable(0, 2)
	for _, name := range []string{"time", "date"} {
		clock.RawSetString(name, library(glua.OsLibName).RawGetString(name))
	}
	state.SetGlobal(glua.OsLibName, clock)

	library(glua.StringLibName).ForEach(func(_, value glua.LValue) {
		if function, ok := value.(*glua.LFunction); ok {
			function.GFunction = limitStrings(function.GFunction)
		}
	})
	for name, functions := range refused {
		for _, function := range functions {
			library(name).RawSetString(function, state.NewFunction(func(state *glua.LState) int {
				state.RaiseError("%s is not available to interpreter scripts", strings.TrimPrefix(name+"."+function, "_G."))
				return 0
			}))
		}
	}

	modules := map[string]glua.LValue{}
	for _, name := range []string{glua.TabLibName, glua.StringLibName, glua.MathLibName, glua.OsLibName} {
		modules[name] = library(name)
	}
	state.Register("require", func(state *glua.LState) int {
		name := state.CheckString(1)
		if name == "kube" && modules[name] == nil {
			modules[name] = state.SetFuncs(state.NewTable(), kube)
		}
		if modules[name] == nil {
			state.RaiseError("there is no module %q: only kube, table, string, math and os", name)
		}
		state.Push(modules[name])
		return 1
	})
	// Standard output is the pipe to the parent.
	state.Register("print", func(state *glua.LState) int {
		words := make([]string, state.GetTop())
		for i := range words {
			words[i] = state.Get(i + 1).String()
			words[i] = words[i][:min(len(words[i]), maxPrinted)]
		}
		line := strings.Join(words, "\t") + "\n"
		printed.WriteString(line[:min(len(line), maxPrinted-printed.Len())])
		return 0
	})
	return state
}

func limitStrings(function glua.LGFunction) glua.LGFunction {
	return func(state *glua.LState) int {
		for i := 1; i <= state.GetTop(); i++ {
			if text, ok := state.Get(i).(glua.LString); ok && len(text) > stringLimit {
				state.RaiseError("argument %d has %d bytes, and string functions take at most %d", i, len(text), stringLimit)
			}
		}
		return function(state)
	}
}
