// Package qmp speaks the lines of JSON that QEMU's monitor and the guest agent share.
package qmp

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"time"
)

// Port is a socket or a terminal.
type Port interface {
	io.ReadWriter
	SetDeadline(time.Time) error
}

type connection struct {
	Port
	lines *bufio.Reader
}

type reply struct {
	Return json.RawMessage
	Error  *struct{ Desc string }
}

// Monitor sends one command to the QEMU monitor that listens on socket.
func Monitor(ctx context.Context, socket, command string) error {
	conn, err := new(net.Dialer).DialContext(ctx, "unix", socket)
	if err != nil {
		return err
	}
	defer conn.Close()
	return withConnection(ctx, conn, func(c *connection) error {
		if _, err := c.call("qmp_capabilities", nil); err != nil {
			return err
		}
		_, err := c.call(command, nil)
		return err
	})
}

// withConnection interrupts talk when ctx ends, and leaves the port fit for the next caller.
func withConnection(ctx context.Context, port Port, talk func(*connection) error) error {
	if err := port.SetDeadline(time.Time{}); err != nil {
		return err
	}
	interrupted := make(chan error, 1)
	stop := context.AfterFunc(ctx, func() { interrupted <- port.SetDeadline(time.Now()) })
	defer func() {
		if !stop() {
			<-interrupted
		}
	}()
	return talk(&connection{port, bufio.NewReader(port)})
}

func (c *connection) send(command string, arguments any) error {
	return json.NewEncoder(c).Encode(struct {
		Execute   string `json:"execute"`
		Arguments any    `json:"arguments,omitempty"`
	}{command, arguments})
}

// receive passes over greetings, events, and the remains of a reply that nobody waited for.
func (c *connection) receive() (reply, error) {
	for {
		line, err := c.lines.ReadBytes('\n')
		if err != nil {
			return reply{}, err
		}
		var r reply
		if json.Unmarshal(line[bytes.LastIndexByte(line, delimiter)+1:], &r) == nil && (r.Return != nil || r.Error != nil) {
			return r, nil
		}
	}
}

func (c *connection) call(command string, arguments any) (json.RawMessage, error) {
	if err := c.send(command, arguments); err != nil {
		return nil, err
	}
	r, err := c.receive()
	if r.Error != nil {
		err = fmt.Errorf("%s: %s", command, r.Error.Desc)
	}
	return r.Return, err
}
