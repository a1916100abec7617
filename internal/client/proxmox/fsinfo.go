package proxmox

import (
	"context"
	"encoding/json"
	"errors"
)

// GuestFileSystem is a mounted file system that lies on block devices.
type GuestFileSystem struct {
	Mountpoint string
	Disks      []struct{ Serial Text } `json:"disk"`
}

// GuestFileSystems asks the guest agent.
func (c *Client) GuestFileSystems(ctx context.Context, vm VM) (all []GuestFileSystem, err error) {
	var reply struct{ Result json.RawMessage }
	if err := c.Get(ctx, vm.path("agent", "get-fsinfo"), nil, &reply); err != nil {
		return nil, err
	}
	// Proxmox passes an agent's refusal on as a result.
	var refusal struct{ Error struct{ Desc string } }
	if json.Unmarshal(reply.Result, &refusal) == nil && refusal.Error.Desc != "" {
		return nil, errors.New(refusal.Error.Desc)
	}
	err = json.Unmarshal(reply.Result, &all)
	return all, err
}
