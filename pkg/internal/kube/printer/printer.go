// Package printer writes text for people, including text from API servers that cannot be trusted.
package printer

import (
	"fmt"
	"io"
	"os"
	"strings"
	"text/tabwriter"
	"unicode"

	"golang.org/x/term"
)

// Plain makes text from an API server safe for one line of a terminal: it can move no cursor and start no line.
func Plain(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r) {
			return ' '
		}
		return r
	}, text)
}

// Objects returns "1 object" or "N objects".
func Objects(n int) string {
	if n == 1 {
		return "1 object"
	}
	return fmt.Sprintf("%d objects", n)
}

// Table prints rows in aligned columns. Text that is written to it directly keeps its place between the rows.
type Table struct{ *tabwriter.Writer }

// NewTable returns a table that writes to out when it is flushed.
func NewTable(out io.Writer) Table { return Table{tabwriter.NewWriter(out, 0, 0, 3, ' ', 0)} }

// Row adds a row, and makes each cell safe with Plain. With no cells it adds an empty line.
func (t Table) Row(cells ...string) {
	safe := make([]string, len(cells))
	for i, cell := range cells {
		safe[i] = Plain(cell)
	}
	fmt.Fprintln(t, strings.Join(safe, "\t"))
}

// Lines writes text of several lines, and makes each line safe with Plain.
func Lines(out io.Writer, text string) {
	for line := range strings.Lines(text) {
		fmt.Fprintln(out, Plain(strings.TrimSuffix(line, "\n")))
	}
}

// ClearScreen is the escape sequence that empties a terminal.
const ClearScreen = "\x1b[H\x1b[2J"

// IsTerminal reports whether out is a terminal.
func IsTerminal(out io.Writer) bool {
	file, ok := out.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}
