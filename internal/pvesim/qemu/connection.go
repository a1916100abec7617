package qemu

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net"
)

// connection speaks the lines of JSON that QEMU's monitor and the guest agent share.
type connection struct {
	net.Conn
	lines *bufio.Reader
}

type reply struct {
	Return json.RawMessage
	Error  *struct{ Desc string }
}

func dial(ctx context.Context, socket string, talk func(*connection) error) error {
	conn, err := new(net.Dialer).DialContext(ctx, "unix", socket)
	if err != nil {
		return err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	return talk(&connection{conn, bufio.NewReader(conn)})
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
