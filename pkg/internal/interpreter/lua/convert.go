package lua

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	glua "github.com/yuin/gopher-lua"
	"k8s.io/apimachinery/pkg/util/json"
)

const maxDepth = 200

// decode reads JSON as unstructured objects hold it, with whole numbers as int64.
func decode(raw []byte, into *[]any) error { return json.Unmarshal(raw, into) }

// converter converts JSON values to the values of one Lua state, and back.
type converter struct {
	state *glua.LState
	// lists records whether each table that came from JSON was a list, which an empty table does not show.
	lists map[*glua.LTable]bool
	room  int
}

func newConverter(state *glua.LState) *converter {
	return &converter{state: state, lists: map[*glua.LTable]bool{}, room: resultLimit}
}

func (c *converter) toLua(value any) glua.LValue {
	switch value := value.(type) {
	case bool:
		return glua.LBool(value)
	case string:
		return glua.LString(value)
	case int64:
		return glua.LNumber(value)
	case float64:
		return glua.LNumber(value)
	case []any:
		table := c.state.CreateTable(len(value), 0)
		for i, item := range value {
			table.RawSetInt(i+1, c.toLua(item))
		}
		c.lists[table] = true
		return table
	case map[string]any:
		table := c.state.CreateTable(0, len(value))
		// Lua's pairs follows the order of insertion. A random order would change results, and so cause needless writes.
		for _, key := range slices.Sorted(maps.Keys(value)) {
			table.RawSetString(key, c.toLua(value[key]))
		}
		c.lists[table] = false
		return table
	}
	return glua.LNil
}

// fromLua converts a result. The inputs supply what Lua loses: whether an empty table is a list, and the last digits of a large number.
func (c *converter) fromLua(value glua.LValue, inputs ...any) (any, error) {
	converted, known, err := c.convert(value, inputs, nil)
	if !known {
		converted = map[string]any{}
	}
	return converted, err
}

// convert takes the values that the inputs have at the same path. known is false for an empty table that could be a list or a map.
func (c *converter) convert(value glua.LValue, inputs []any, path []string) (_ any, known bool, _ error) {
	if c.room -= 4; c.room < 0 {
		return nil, true, fmt.Errorf("is larger than %d MiB", resultLimit>>20)
	}
	switch value := value.(type) {
	case *glua.LNilType:
		return nil, true, nil
	case glua.LBool:
		return bool(value), true, nil
	case glua.LString:
		c.room -= len(value)
		if c.room < 0 {
			return c.convert(glua.LNil, nil, nil)
		}
		return string(value), true, nil
	case glua.LNumber:
		number, err := number(float64(value), inputs)
		return number, true, at(path, err)
	case *glua.LTable:
		if len(path) > maxDepth {
			return nil, true, fmt.Errorf("is nested more than %d deep, or contains itself", maxDepth)
		}
		return c.table(value, inputs, path)
	}
	return nil, true, at(path, fmt.Errorf("has a %s", value.Type()))
}

func number(value float64, inputs []any) (any, error) {
	for _, input := range inputs {
		if whole, ok := input.(int64); ok && float64(whole) == value {
			return whole, nil
		}
	}
	switch {
	case math.IsNaN(value) || math.IsInf(value, 0):
		return nil, errors.New("has a number that is not finite")
	case value == math.Trunc(value) && math.Abs(value) < math.MaxInt64:
		return int64(value), nil
	}
	return value, nil
}

func (c *converter) table(table *glua.LTable, inputs []any, path []string) (_ any, known bool, _ error) {
	var names []string
	var others int
	table.ForEach(func(key, _ glua.LValue) {
		if name, ok := key.(glua.LString); ok {
			names = append(names, string(name))
		} else {
			others++
		}
	})
	switch {
	case len(names) > 0 && others > 0:
		return nil, true, at(path, errors.New("has a table that is both a list and a map"))
	case others > 0:
		list, err := c.list(table, others, inputs, path)
		return list, true, err
	case len(names) == 0:
		empty := c.empty(table, inputs)
		return empty, empty != nil, nil
	}
	slices.Sort(names)
	object := make(map[string]any, len(names))
	for _, name := range names {
		c.room -= len(name)
		var below []any
		for _, input := range inputs {
			if fields, ok := input.(map[string]any); ok {
				below = append(below, fields[name])
			}
		}
		field, known, err := c.convert(table.RawGetString(name), below, append(path, name))
		if err != nil {
			return nil, true, err
		}
		if known {
			object[name] = field
		}
	}
	return object, true, nil
}

func (c *converter) list(table *glua.LTable, count int, inputs []any, path []string) ([]any, error) {
	list := []any{}
	for i := range table.MaxN() {
		value := table.RawGetInt(i + 1)
		if value != glua.LNil {
			count--
		}
		var below []any
		for _, input := range inputs {
			if items, ok := input.([]any); ok && len(items) > 0 {
				below = append(below, items[min(i, len(items)-1)])
			}
		}
		item, known, err := c.convert(value, below, append(path, fmt.Sprint(i+1)))
		if err != nil {
			return nil, err
		}
		if known {
			list = append(list, item)
		}
	}
	if count > 0 {
		return nil, at(path, errors.New("has a table whose keys are neither strings nor 1, 2, 3 and so on"))
	}
	return list, nil
}

func (c *converter) empty(table *glua.LTable, inputs []any) any {
	list, known := c.lists[table]
	for i := 0; i < len(inputs) && !known; i++ {
		_, isMap := inputs[i].(map[string]any)
		_, list = inputs[i].([]any)
		known = isMap || list
	}
	switch {
	case list:
		return []any{}
	case known:
		return map[string]any{}
	}
	return nil
}

func at(path []string, err error) error {
	if err == nil || len(path) == 0 {
		return err
	}
	return fmt.Errorf("%w at %s", err, strings.Join(path, "."))
}
