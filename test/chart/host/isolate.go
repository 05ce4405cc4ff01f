//go:build linux

package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
)

// The Node's address is from a range kept for documentation, and its gateway does not exist.
const (
	nodeIP  = "192.0.2.10"
	gateway = "192.0.2.1"
)

// kernelSettings are the whole machine's, and a kubelet changes them unless they read like this.
var kernelSettings = map[string]string{
	"vm/overcommit_memory": "1", "vm/panic_on_oom": "0", "kernel/panic": "10", "kernel/panic_on_oops": "1",
	"kernel/keys/root_maxkeys": "1000000", "kernel/keys/root_maxbytes": "25000000",
}

// isolateFiles hides the machine's folders and settings that a Node would write to.
func (h host) isolateFiles() error {
	type mount struct {
		source, target, kind string
		flags                uintptr
	}
	mounts := []mount{
		{target: "/", flags: syscall.MS_REC | syscall.MS_PRIVATE},
		{source: "proc", target: "/proc", kind: "proc"},
		{source: "tmpfs", target: "/run", kind: "tmpfs"},
		{source: "tmpfs", target: "/var/lib", kind: "tmpfs"},
		{source: h.path("logs"), target: "/var/log", flags: syscall.MS_BIND},
	}
	for name, value := range kernelSettings {
		if _, err := os.Stat("/proc/sys/" + name); err != nil {
			continue
		}
		standIn := filepath.Join("sysctl", name)
		if err := h.write(standIn, value+"\n"); err != nil {
			return err
		}
		mounts = append(mounts, mount{source: h.path(standIn), target: "/proc/sys/" + name, flags: syscall.MS_BIND})
	}
	// Volumes reach containers by propagation. It ends here, since the first step cut the tie to the machine.
	for _, m := range append(mounts, mount{target: "/", flags: syscall.MS_REC | syscall.MS_SHARED}) {
		if err := syscall.Mount(m.source, m.target, m.kind, m.flags, ""); err != nil {
			return fmt.Errorf("mounting %s: %w", m.target, err)
		}
	}
	return nil
}

// makeNetwork gives the Node a default route, without which it could not send to a Service's address.
func makeNetwork(ctx context.Context) error {
	for _, step := range []string{
		"link set lo up", "link add name uplink up type veth peer name nowhere", "link set nowhere up",
		"address add " + nodeIP + "/24 dev uplink", "route add default via " + gateway,
	} {
		if _, err := output(ctx, "ip", strings.Fields(step)...); err != nil {
			return err
		}
	}
	return os.WriteFile("/proc/sys/net/ipv4/ip_forward", []byte("1"), 0o644)
}
