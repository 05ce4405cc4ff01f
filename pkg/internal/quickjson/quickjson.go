// Package quickjson reads and writes JSON as Kubernetes' own codec does, in one pass and with fewer allocations.
package quickjson

import (
	"bytes"
	"errors"
	"hash/maphash"
	"io"
	"math"
	"strconv"
	"sync"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// lenient accepts what encoding/json does.
var lenient = json.JoinOptions(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))

// Unmarshal fills a struct.
func Unmarshal[T any](data []byte, into T) error { return json.Unmarshal(data, into, lenient) }

// NewDecoder reads values from a stream.
func NewDecoder(stream io.Reader) *jsontext.Decoder { return jsontext.NewDecoder(stream, lenient) }

// Object reads an object as unstructured content, in which a whole number is an int64.
func Object(data []byte) (map[string]any, error) { return read(data, manner{}) }

// Checked is Object that cannot fail for an object that Unmarshal has accepted: a number that is too large becomes the largest.
func Checked(data []byte) (map[string]any, error) { return read(data, manner{clamp: true}) }

// Head is Object with only apiVersion, kind and metadata.
func Head(data []byte) (map[string]any, error) { return read(data, manner{head: true}) }

type manner struct{ clamp, head bool }

func read(data []byte, how manner) (map[string]any, error) {
	r := readers.Get().(*reader)
	defer readers.Put(r)
	r.manner = how
	r.Reset(bytes.NewBuffer(data), lenient)
	if r.PeekKind() != '{' {
		return nil, errors.New("it is not a JSON object")
	}
	object, err := r.object()
	if err != nil {
		return nil, err
	}
	if _, err := r.ReadToken(); !errors.Is(err, io.EOF) {
		return nil, errors.New("there is more after the JSON object")
	}
	return object, nil
}

var (
	readers = sync.Pool{New: func() any { return new(reader) }}
	seed    = maphash.MakeSeed()
)

type reader struct {
	jsontext.Decoder
	manner
	// keys are recent ones. Objects of a kind have the same, so most need no allocation.
	keys [1024]string
}

func (r *reader) value() (any, error) {
	switch r.PeekKind() {
	case '{':
		return r.object()
	case '[':
		return r.array()
	}
	raw, err := r.ReadValue()
	if err != nil {
		return nil, err
	}
	switch raw.Kind() {
	case '"':
		return string(unquote(raw)), nil
	case '0':
		if whole, err := strconv.ParseInt(string(raw), 10, 64); err == nil {
			return whole, nil
		}
		number, err := strconv.ParseFloat(string(raw), 64)
		if err != nil && r.clamp {
			return math.Copysign(math.MaxFloat64, number), nil
		}
		return number, err
	case 'n':
		return nil, nil
	}
	return raw.Kind() == 't', nil
}

func (r *reader) object() (map[string]any, error) {
	object := map[string]any{}
	_, err := r.ReadToken()
	for err == nil && r.PeekKind() != '}' {
		var raw jsontext.Value
		if raw, err = r.ReadValue(); err == nil {
			key := r.key(unquote(raw))
			if r.skips(key) {
				_, err = r.ReadValue()
			} else {
				object[key], err = r.value()
			}
		}
	}
	if err == nil {
		_, err = r.ReadToken()
	}
	return object, err
}

func (r *reader) skips(key string) bool {
	return r.head && r.StackDepth() == 1 && key != "apiVersion" && key != "kind" && key != "metadata"
}

func (r *reader) array() ([]any, error) {
	array := []any{}
	_, err := r.ReadToken()
	for err == nil && r.PeekKind() != ']' {
		var item any
		item, err = r.value()
		array = append(array, item)
	}
	if err == nil {
		_, err = r.ReadToken()
	}
	return array, err
}

func (r *reader) key(text []byte) string {
	if len(text) > 128 {
		return string(text)
	}
	recent := &r.keys[maphash.Bytes(seed, text)%uint64(len(r.keys))]
	if *recent != string(text) {
		*recent = string(text)
	}
	return *recent
}

// unquote takes a string that the decoder has checked.
func unquote(raw []byte) []byte {
	for _, b := range raw {
		if b == '\\' || b >= 0x80 {
			// The only error left is invalid UTF-8, which it has replaced.
			text, _ := jsontext.AppendUnquote(nil, raw)
			return text
		}
	}
	return raw[1 : len(raw)-1]
}
