package routing_test

import (
	"net"
	"os"
	"os/exec"
	"runtime"
	"sync/atomic"
	"syscall"
	"testing"
	"time"
)

// host is a network namespace, held by one thread. What that thread opens or starts is inside it.
type host struct {
	t      *testing.T
	thread int
	work   chan func()
}

func newHost(t *testing.T) *host {
	t.Helper()
	h, ready := &host{t: t, work: make(chan func())}, make(chan error)
	go func() {
		runtime.LockOSThread() // Never unlocked, so nothing else runs in the namespace.
		h.thread = syscall.Gettid()
		ready <- syscall.Unshare(syscall.CLONE_NEWNET)
		for f := range h.work {
			f()
		}
	}()
	t.Cleanup(func() { close(h.work) })
	must(t, <-ready)
	h.sh("ip link set lo up")
	return h
}

func (h *host) do(f func() error) error {
	done := make(chan error)
	h.work <- func() { done <- f() }
	return <-done
}

func (h *host) command(script string, args ...string) *exec.Cmd {
	command := exec.CommandContext(h.t.Context(), "/bin/sh", append([]string{"-ec", script, "script"}, args...)...)
	command.Env = []string{"PATH=" + os.Getenv("PATH") + ":/usr/sbin"}
	return command
}

func (h *host) sh(script string) string {
	h.t.Helper()
	var out []byte
	if err := h.do(func() (err error) { out, err = h.command(script).CombinedOutput(); return err }); err != nil {
		h.t.Fatalf("%v: %s", err, out)
	}
	return string(out)
}

// serve accepts TCP and echoes UDP, and counts the datagrams that reach it.
func (h *host) serve(address string) *atomic.Int32 {
	var (
		tcp  net.Listener
		udp  net.PacketConn
		seen atomic.Int32
	)
	must(h.t, h.do(func() (err error) { tcp, err = net.Listen("tcp4", address); return err }))
	must(h.t, h.do(func() (err error) { udp, err = net.ListenPacket("udp4", address); return err }))
	h.t.Cleanup(func() { _, _ = tcp.Close(), udp.Close() })
	go func() {
		for buffer := make([]byte, 8); ; {
			n, from, err := udp.ReadFrom(buffer)
			if err != nil {
				return
			}
			seen.Add(1)
			_, _ = udp.WriteTo(buffer[:n], from)
		}
	}()
	return &seen
}

// ask returns nil once a reply has come.
func (h *host) ask(protocol, address string, patience time.Duration) error {
	return h.do(func() error {
		conn, err := net.DialTimeout(protocol, address, patience)
		if err != nil {
			return err
		}
		defer conn.Close()
		if protocol == "tcp4" {
			return nil
		}
		_ = conn.SetDeadline(time.Now().Add(patience))
		if _, err = conn.Write([]byte("hello")); err == nil {
			_, err = conn.Read(make([]byte, 8))
		}
		return err
	})
}
