package lua

import (
	"cmp"
	"encoding/json"
	"strconv"

	glua "github.com/yuin/gopher-lua"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/navarch-io/navarch/pkg/internal/interpreter"
)

// kube is the Lua module named "kube".
var kube = map[string]glua.LGFunction{
	"accuratePodRequirements": func(state *glua.LState) int {
		requirements, err := interpreter.PodRequirements(podSpec(state))
		return give(state, requirements, err)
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
