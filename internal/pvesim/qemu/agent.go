package qemu

import (
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"strconv"
	"time"
)

// delimiter is never part of JSON. It resets the agent's parser, and starts its reply to a sync.
const delimiter = 0xff

// Agent sends one command to the guest agent, and waits for as long as ctx lasts.
func (m *Machine) Agent(ctx context.Context, command string, arguments any) (result json.RawMessage, err error) {
	err = m.withAgent(ctx, func(c *connection) error {
		result, err = c.call(command, arguments)
		return err
	})
	return result, err
}

// withAgent first gets in step with the agent, which does not notice callers come and go.
func (m *Machine) withAgent(ctx context.Context, talk func(*connection) error) error {
	select {
	case m.agentTurn <- struct{}{}:
		defer func() { <-m.agentTurn }()
	case <-ctx.Done():
		return ctx.Err()
	}
	return dial(ctx, m.agentSocket, func(c *connection) error {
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

// Shell runs a script in the guest as root, and returns what it printed.
func (m *Machine) Shell(ctx context.Context, script string) (string, error) {
	process, err := m.Agent(ctx, "guest-exec", map[string]any{"path": "/bin/sh", "arg": []string{"-c", script}, "capture-output": true})
	if err != nil {
		return "", err
	}
	for {
		var status struct {
			Exited           bool
			ExitCode, Signal int
			Out              []byte `json:"out-data"`
			Err              []byte `json:"err-data"`
		}
		answer, err := m.Agent(ctx, "guest-exec-status", process)
		if err == nil {
			err = json.Unmarshal(answer, &status)
		}
		if status.ExitCode != 0 || status.Signal != 0 {
			err = fmt.Errorf("exit code %d, signal %d: %s", status.ExitCode, status.Signal, status.Err)
		}
		if status.Exited || err != nil {
			return string(status.Out), err
		}
		time.Sleep(500 * time.Millisecond)
	}
}
