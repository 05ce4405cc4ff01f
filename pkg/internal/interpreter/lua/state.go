package lua

import (
	"cmp"
	"encoding/json"
	"strconv"
	"strings"

	workv1alpha2 "github.com/karmada-io/api/work/v1alpha2"
	glua "github.com/yuin/gopher-lua"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/navarch-io/navarch/pkg/internal/interpreter"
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

// kube is the Lua module named "kube".
var kube = map[string]glua.LGFunction{
	"accuratePodRequirements": func(state *glua.LState) int {
		requirements, err := interpreter.PodRequirements(podSpec(state))
		// Scripts add to the result, so it is never nil.
		return give(state, cmp.Or(requirements, &workv1alpha2.ReplicaRequirements{}), err)
	},
	"getPodDependencies": func(state *glua.LState) int {
		dependencies := interpreter.PodDependencies(podSpec(state), cmp.Or(state.OptString(2, ""), metav1.NamespaceDefault))
		if len(dependencies) == 0 {
			// The result is an empty table and not nil, so that scripts can add to it.
			return give(state, []any{}, nil)
		}
		return give(state, dependencies, nil)
	},
	"resourceAdd": func(state *glua.LState) int {
		var sum resource.Quantity
		for i := 1; i <= state.GetTop(); i++ {
			sum.Add(quantity(state, i))
		}
		state.Push(glua.LString(sum.String()))
		return 1
	},
	"getResourceQuantity": func(state *glua.LState) int {
		amount := quantity(state, 1)
		if amount.Sign() < 0 {
			state.ArgError(1, "the quantity is negative")
		}
		// Going through decimal text makes 700m equal to the number that a script writes as 0.7.
		number, err := strconv.ParseFloat(amount.AsDec().String(), 64)
		return give(state, number, err)
	},
}

// podSpec reads the Pod template that is the first argument.
func podSpec(state *glua.LState) map[string]any {
	// Empty tables are left out, which changes neither what a Pod requests nor what it names.
	template, err := newConverter(state).fromLua(state.CheckTable(1))
	fields, ok := template.(map[string]any)
	if err != nil || !ok {
		state.ArgError(1, "a Pod template expected")
	}
	spec, _ := fields["spec"].(map[string]any)
	return spec
}

func quantity(state *glua.LState, n int) resource.Quantity {
	if value := state.Get(n); value == glua.LNil || value == glua.LString("") {
		return resource.Quantity{}
	}
	amount, err := resource.ParseQuantity(state.CheckString(n))
	if err != nil {
		state.ArgError(n, strconv.Quote(state.CheckString(n))+" is not a quantity such as 500m or 2Gi")
	}
	return amount
}

// give returns a Go value to the script as its JSON, or raises err.
func give(state *glua.LState, value any, err error) int {
	var raw []byte
	var values []any
	if err == nil {
		raw, err = json.Marshal([]any{value})
	}
	if err == nil {
		err = decode(raw, &values)
	}
	if err != nil {
		state.RaiseError("%v", err)
	}
	state.Push(newConverter(state).toLua(values[0]))
	return 1
}
