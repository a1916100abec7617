package proxmox

import "context"

// GuestVariant asks the guest agent for the VARIANT_ID and VARIANT of the guest's os-release. Both
// are empty if the agent blocks the command, since Proxmox passes that refusal on as a result.
func (c *Client) GuestVariant(ctx context.Context, vm VM) (id, name string, err error) {
	var reply struct {
		Result struct {
			ID   Text `json:"variant-id"`
			Name Text `json:"variant"`
		}
	}
	err = c.Get(ctx, vm.path("agent", "get-osinfo"), nil, &reply)
	return string(reply.Result.ID), string(reply.Result.Name), err
}
