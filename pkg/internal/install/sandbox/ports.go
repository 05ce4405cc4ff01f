package sandbox

import (
	"context"
	"errors"
	"math/rand/v2"
	"net"
	"strconv"
)

// Ports come from below the range that the kernel gives to outgoing connections,
// so that none of those takes a member's port while it is stopped.
const (
	lowestPort = 20000
	blockSize  = maxMembers + 10
	blocks     = 300
)

// reservePorts finds a block of free ports, and listens on its first port until release is called. By then the sandbox listens on the
// others, so sandboxes that start at the same time never choose the same block.
func reservePorts(ctx context.Context) (ports []string, release func(), err error) {
	listen := func(port int) (net.Listener, error) {
		return new(net.ListenConfig).Listen(ctx, "tcp", net.JoinHostPort(loopback, strconv.Itoa(port)))
	}
	for _, block := range rand.Perm(blocks) {
		first := lowestPort + block*blockSize
		guard, err := listen(first)
		if err != nil {
			continue
		}
		release, ports = func() { _ = guard.Close() }, nil
		for port := first + 1; port < first+blockSize; port++ {
			if probe, err := listen(port); err == nil && probe.Close() == nil {
				ports = append(ports, strconv.Itoa(port))
			}
		}
		if len(ports) == blockSize-1 {
			return ports, release, nil
		}
		release()
	}
	return nil, nil, errors.New("too few loopback ports from 20000 to 31999 are free")
}
