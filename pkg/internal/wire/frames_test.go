package wire

import (
	"errors"
	"io"
	"strings"
	"testing/iotest"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

var _ = Describe("The frames of a watch", func() {
	const event, indented = `{"type":"ADDED","object":{"a":"}}\n"}}`, "{\n  \"type\": \"ADDED\",\n  \"object\": {\"a\": {}}\n}"
	long := `{"type":"ADDED","object":{"a":"` + strings.Repeat("}", 9000) + `"}}`
	reset := errors.New("reset")

	DescribeTable("are the same however the stream arrives", func(stream string, end error, wantEnd OmegaMatcher, want ...string) {
		for _, arrives := range []func(io.Reader) io.Reader{iotest.OneByteReader, iotest.HalfReader, iotest.DataErrReader} {
			reader := framer{}.NewFrameReader(io.NopCloser(arrives(io.MultiReader(strings.NewReader(stream), iotest.ErrReader(end)))))
			var frames []string
			var err error
			for frame, buffer := "", make([]byte, 16); err == nil || errors.Is(err, io.ErrShortBuffer); {
				var n int
				n, err = reader.Read(buffer)
				if frame += string(buffer[:n]); err == nil {
					frames, frame = append(frames, frame), ""
				}
			}
			Expect(frames).To(HaveExactElements(want))
			Expect(err).To(wantEnd)
		}
	},
		Entry("with a line each", event+"\n"+long+"\n"+event+"\n", io.EOF, BeIdenticalTo(io.EOF), event, long, event),
		Entry("with blank lines and CRLF", "\n"+event+"\r\n\r\n"+event+"\r\n", io.EOF, BeIdenticalTo(io.EOF), event, event),
		Entry("with no lines", event+event, io.EOF, BeIdenticalTo(io.EOF), event, event),
		Entry("indented", indented+"\n"+indented+"\n", io.EOF, BeIdenticalTo(io.EOF), indented, indented),
		Entry("cut short", event+"\n"+event[:20], io.EOF, BeIdenticalTo(io.ErrUnexpectedEOF), event),
		Entry("broken off", event+"\n"+event[:20], reset, BeIdenticalTo(reset), event),
		Entry("followed by a proxy's page", event+"\n<html>\n", io.EOF, MatchError(ContainSubstring("invalid character")), event),
	)
})
