// Package qmp speaks the lines of JSON that QEMU's monitor and the guest agent share.
package qmp

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"strconv"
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

// delimiter is never part of JSON. It resets the agent's parser, and starts its reply to a sync.
const delimiter = 0xff

// Agent is the host's end of a guest agent's port, which serves one caller at a time.
type Agent struct {
	port Port
	turn chan struct{}
}

// NewAgent talks over port, which the caller closes.
func NewAgent(port Port) *Agent { return &Agent{port: port, turn: make(chan struct{}, 1)} }

// Call sends one command, and waits for the reply for as long as ctx lasts.
func (a *Agent) Call(ctx context.Context, command string, arguments any) (result json.RawMessage, err error) {
	err = a.afterSync(ctx, func(c *connection) error {
		result, err = c.call(command, arguments)
		return err
	})
	return result, err
}

// Shutdown asks the guest to power off. The agent does not reply to that.
func (a *Agent) Shutdown(ctx context.Context) error {
	return a.afterSync(ctx, func(c *connection) error { return c.send("guest-shutdown", nil) })
}

// afterSync first gets in step with the agent, which does not notice callers come and go.
func (a *Agent) afterSync(ctx context.Context, talk func(*connection) error) error {
	select {
	case a.turn <- struct{}{}:
		defer func() { <-a.turn }()
	case <-ctx.Done():
		return ctx.Err()
	}
	return withConnection(ctx, a.port, func(c *connection) error {
		id := int(rand.Int32())
		if _, err := c.Write([]byte{delimiter}); err != nil {
			return err
		}
		if err := c.send("guest-sync-delimited", map[string]int{"id": id}); err != nil {
			return err
		}
		for {
			r, err := c.receive()
			if err != nil {
				return err
			}
			if string(r.Return) == strconv.Itoa(id) {
				return talk(c)
			}
		}
	})
}
