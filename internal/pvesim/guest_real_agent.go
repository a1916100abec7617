package pvesim

import (
	"context"
	"encoding/json"
	"strings"
	"time"
)

const agentCommandTimeout = 5 * time.Second

// passingToRealAgents lets a real guest's agent answer in place of the simulated one.
func passingToRealAgents(routes []route) []route {
	for i, r := range routes {
		_, command, ok := strings.Cut(r.pattern, vmPath+"/agent/")
		if !ok {
			continue
		}
		routes[i].handle = func(c *call) (any, error) {
			if v := c.localVM(c.vmid()); v != nil && v.run != nil && v.run.machine != nil && v.config.agent() {
				return c.askRealAgent(v, "guest-"+command)
			}
			return r.handle(c)
		}
	}
	return routes
}

func (c *call) askRealAgent(v *vm, command string) (any, error) {
	machine := v.run.machine
	var result json.RawMessage
	ask := func(command string) func(context.Context) error {
		return func(ctx context.Context) (err error) {
			result, err = machine.Agent(ctx, command, nil)
			return err
		}
	}
	if c.outside(agentPingTimeout, ask("guest-ping")) != nil {
		return nil, fail("QEMU guest agent is not running")
	}
	if err := c.outside(agentCommandTimeout, ask(command)); err != nil {
		return nil, fail("VM %d qmp command '%s' failed - %v", v.id, command, err)
	}
	return object{"result": result}, nil
}
