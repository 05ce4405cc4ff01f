package resource

import (
	"bytes"
	"fmt"
	"hash/fnv"
	"io"
	"os"
	"sync"

	"github.com/navarch-io/navarch/pkg/internal/kube/printer"
)

// maxLine limits the buffer for an unfinished line. A longer line is split.
const maxLine = 1 << 20

// Lines lets many streams share an output, a whole line at a time.
type Lines struct {
	mu     sync.Mutex
	out    io.Writer
	colour bool
}

// NewLines colours the prefixes if out is a terminal, unless NO_COLOR is set.
func NewLines(out io.Writer) *Lines {
	return &Lines{out: out, colour: printer.IsTerminal(out) && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"}
}

// Write is for text that is in whole lines already.
func (l *Lines) Write(text []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.out.Write(text)
}

// From returns a writer for one stream of a member, whose lines start with label in brackets unless that is empty.
// Closing it ends a last line that lacks its newline.
func (l *Lines) From(member, label string) io.WriteCloser {
	s := &stream{lines: l}
	switch {
	case label == "":
	case l.colour:
		hash := fnv.New32a()
		_, _ = hash.Write([]byte(member))
		// Green to cyan. Red would look like an error.
		s.prefix = fmt.Appendf(nil, "\x1b[%dm[%s]\x1b[0m ", 32+hash.Sum32()%5, label)
	default:
		s.prefix = fmt.Appendf(nil, "[%s] ", label)
	}
	return s
}

type stream struct {
	lines        *Lines
	prefix, held []byte
}

func (s *stream) Write(text []byte) (int, error) {
	for part := range bytes.Lines(text) {
		s.held = append(s.held, part...)
		if part[len(part)-1] == '\n' || len(s.held) >= maxLine {
			if err := s.Close(); err != nil {
				return 0, err
			}
		}
	}
	return len(text), nil
}

func (s *stream) Close() error {
	if len(s.held) == 0 {
		return nil
	}
	_, err := s.lines.Write(fmt.Appendf(nil, "%s%s\n", s.prefix, bytes.TrimSuffix(s.held, []byte("\n"))))
	s.held = s.held[:0]
	return err
}
