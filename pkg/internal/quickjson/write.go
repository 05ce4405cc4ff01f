package quickjson

import (
	"encoding/json"
	"io"
	"slices"
	"strconv"
	"sync"
)

// Marshal gives the same bytes as encoding/json, on which stored hashes rest.
func Marshal(object map[string]any) (data []byte, err error) {
	err = encode(object, func(encoded []byte) error { data = slices.Clone(encoded); return nil })
	return data, err
}

// Write is Marshal into a stream.
func Write(to io.Writer, object map[string]any) error {
	return encode(object, func(encoded []byte) error { _, err := to.Write(encoded); return err })
}

// KeptBytes is the largest buffer that is used again.
const KeptBytes = 64 << 10

var writers = sync.Pool{New: func() any { return new(writer) }}

func encode(object map[string]any, use func([]byte) error) error {
	w := writers.Get().(*writer)
	w.data = w.data[:0]
	if w.value(object); w.err != nil {
		return w.err
	}
	err := use(w.data)
	if cap(w.data) <= KeptBytes {
		writers.Put(w)
	}
	return err
}

// writer knows what unstructured content is mostly made of, and leaves the rest to encoding/json.
type writer struct {
	data []byte
	// keys has those of each object that is open.
	keys []string
	err  error
}

func (w *writer) value(value any) {
	switch v := value.(type) {
	case string:
		w.text(v)
	case int64:
		w.data = strconv.AppendInt(w.data, v, 10)
	case bool:
		w.data = strconv.AppendBool(w.data, v)
	case map[string]any:
		w.object(v)
	case []any:
		w.array(v)
	default:
		w.standard(value)
	}
}

func (w *writer) object(object map[string]any) {
	if object == nil {
		w.standard(nil)
		return
	}
	first := len(w.keys)
	for key := range object {
		w.keys = append(w.keys, key)
	}
	keys := w.keys[first:]
	slices.Sort(keys)
	w.data = append(w.data, '{')
	for i, key := range keys {
		if i > 0 {
			w.data = append(w.data, ',')
		}
		w.text(key)
		w.data = append(w.data, ':')
		w.value(object[key])
	}
	w.data, w.keys = append(w.data, '}'), w.keys[:first]
}

func (w *writer) array(array []any) {
	if array == nil {
		w.standard(nil)
		return
	}
	w.data = append(w.data, '[')
	for i, item := range array {
		if i > 0 {
			w.data = append(w.data, ',')
		}
		w.value(item)
	}
	w.data = append(w.data, ']')
}

func (w *writer) text(text string) {
	for i := range len(text) {
		if b := text[i]; b < ' ' || b > '~' || b == '"' || b == '\\' || b == '<' || b == '>' || b == '&' {
			w.standard(text)
			return
		}
	}
	w.data = append(append(append(w.data, '"'), text...), '"')
}

func (w *writer) standard(value any) {
	data, err := json.Marshal(value)
	if w.data = append(w.data, data...); err != nil {
		w.err = err
	}
}
