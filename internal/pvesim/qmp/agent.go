package qmp

import (
	"context"
	"encoding/json"
	"math/rand/v2"
	"strconv"
)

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
