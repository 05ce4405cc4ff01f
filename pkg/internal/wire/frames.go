package wire

import (
	"bytes"
	"errors"
	"io"
	"slices"

	"k8s.io/apimachinery/pkg/runtime"

	"github.com/navarch-io/navarch/pkg/internal/quickjson"
)

type framer struct{ runtime.Framer }

func (framer) NewFrameReader(stream io.ReadCloser) io.ReadCloser { return &frames{ReadCloser: stream} }

// frames reads one event at a time. An API server gives each a line, so finding its end takes no parsing.
type frames struct {
	io.ReadCloser
	// buffer has what has arrived. Of that, the current frame is from start to end, and no line ends between there and searched.
	buffer               []byte
	start, end, searched int
	err                  error
}

func (f *frames) Read(into []byte) (int, error) {
	for f.start == f.end {
		if err := f.find(); err != nil {
			return 0, err
		}
	}
	n := copy(into, f.buffer[f.start:f.end])
	if f.start += n; f.start < f.end {
		return n, io.ErrShortBuffer
	}
	return n, nil
}

// find sets the next frame, or waits for more of it.
func (f *frames) find() error {
	f.start = len(f.buffer) - len(bytes.TrimLeft(f.buffer[f.start:], " \t\r\n"))
	f.end, f.searched = f.start, max(f.start, f.searched)
	rest := f.buffer[f.start:]
	newline := bytes.IndexByte(f.buffer[f.searched:], '\n')
	if newline < 0 {
		f.searched = len(f.buffer)
	} else if line := f.buffer[f.start : f.searched+newline]; bytes.HasPrefix(line, []byte(`{"type":"`)) && bytes.HasSuffix(line, []byte("}}")) {
		f.end += len(line)
		return nil
	}
	if newline >= 0 || bytes.HasSuffix(rest, []byte("}")) || f.err != nil && len(rest) > 0 {
		switch value, err := quickjson.NewDecoder(bytes.NewBuffer(rest)).ReadValue(); {
		case err == nil:
			f.end += len(value)
			return nil
		case !errors.Is(err, io.ErrUnexpectedEOF):
			return err
		}
	}
	return f.fill()
}

// fill returns the connection's own error, which a watch compares with == to tell an ordinary end from a fault.
func (f *frames) fill() error {
	if errors.Is(f.err, io.EOF) && f.start < len(f.buffer) {
		return io.ErrUnexpectedEOF
	} else if f.err != nil {
		return f.err
	}
	if f.start > 0 {
		f.buffer, f.searched = f.buffer[:copy(f.buffer, f.buffer[f.start:])], f.searched-f.start
		f.start, f.end = 0, 0
	}
	f.buffer = slices.Grow(f.buffer, 2<<10)
	var n int
	n, f.err = f.ReadCloser.Read(f.buffer[len(f.buffer):cap(f.buffer)])
	f.buffer = f.buffer[:len(f.buffer)+n]
	return nil
}
