//go:build !linux

package wire

import "net"

func direct(conn *net.TCPConn) net.Conn { return conn }
