package wire

import (
	"errors"
	"io"
	"net"
	"os"
	"syscall"
	"unsafe"
)

// directConn reads and writes without telling Go's scheduler, which is safe since a socket of package net never blocks.
// A call that it is told of wakes its monitor thread, which then polls every 20 µs: in a burst, 8% of the manager's CPU.
type directConn struct {
	net.Conn
	raw syscall.RawConn
}

func direct(conn *net.TCPConn) net.Conn {
	raw, err := conn.SyscallConn()
	if err != nil {
		return conn
	}
	return &directConn{Conn: conn, raw: raw}
}

func (c *directConn) Read(buffer []byte) (int, error) {
	if len(buffer) == 0 {
		return 0, nil
	}
	t := transfer{call: syscall.SYS_READ, data: buffer}
	err := c.raw.Read(t.try)
	err = c.fault("read", err, t.errno)
	if err == nil && t.done == 0 {
		return 0, io.EOF
	}
	return t.done, err
}

func (c *directConn) Write(data []byte) (int, error) {
	t := transfer{call: syscall.SYS_WRITE, data: data}
	err := c.raw.Write(t.try)
	return t.done, c.fault("write", err, t.errno)
}

type transfer struct {
	call  uintptr
	data  []byte
	done  int
	errno syscall.Errno
}

// try is false if it must be called again once the socket is ready.
func (t *transfer) try(socket uintptr) bool {
	for t.done < len(t.data) {
		n, _, errno := syscall.RawSyscall(t.call, socket, uintptr(unsafe.Pointer(&t.data[t.done])), uintptr(len(t.data)-t.done))
		switch errno {
		case syscall.EINTR:
		case syscall.EAGAIN:
			return false
		case 0:
			if t.done += int(n); t.call == syscall.SYS_READ {
				return true
			}
		default:
			t.errno = errno
			return true
		}
	}
	return true
}

// fault is the error that package net would give, by which clients tell what may be retried.
func (c *directConn) fault(operation string, waiting error, errno syscall.Errno) error {
	if waiting == nil && errno == 0 {
		return nil
	}
	cause := errors.Unwrap(waiting)
	if waiting == nil {
		cause = os.NewSyscallError(operation, errno)
	}
	return &net.OpError{Op: operation, Net: "tcp", Source: c.LocalAddr(), Addr: c.RemoteAddr(), Err: cause}
}
