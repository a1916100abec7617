package agent

import (
	"context"
	"encoding/json"
	"slices"
	"strings"
	"time"

	"terraform-provider-pve/internal/pvesim/core/api"
	"terraform-provider-pve/internal/pvesim/core/reply"
	"terraform-provider-pve/internal/pvesim/proxmox/vm"
)

const agentCommandTimeout = 5 * time.Second

// withRealAgents lets a real guest's agent answer in place of the simulated one.
func (s *Service) withRealAgents(routes []api.Route) []api.Route {
	for i, r := range routes {
		_, command, ok := strings.Cut(r.Pattern, api.VMPath+"/agent/")
		if !ok {
			continue
		}
		routes[i].Handle = func(c *api.Call) (any, error) {
			if v := s.VMs.Local(c.Job, c.VMID()); v != nil && v.Process != nil && v.Process.Machine != nil && v.Config.AgentEnabled() {
				return askRealAgent(c, v, "guest-"+command)
			}
			return r.Handle(c)
		}
	}
	return routes
}

func askRealAgent(c *api.Call, v *vm.VM, command string) (any, error) {
	machine := v.Process.Machine
	var result json.RawMessage
	ask := func(command string) func(context.Context) error {
		return func(ctx context.Context) (err error) {
			result, err = machine.Agent(ctx, command, nil)
			return err
		}
	}
	if c.WaitOutside(agentPingTimeout, ask("guest-ping")) != nil {
		return nil, reply.Fail("QEMU guest agent is not running")
	}
	if err := c.WaitOutside(agentCommandTimeout, ask(command)); err != nil {
		return nil, reply.Fail("VM %d qmp command '%s' failed - %v", v.ID, command, err)
	}
	return reply.Object{"result": result}, nil
}

// Routes lists the operations.
func (s *Service) Routes() []api.Route {
	return s.withRealAgents(slices.Concat(s.freezeRoutes(), s.agentRoutes()))
}
