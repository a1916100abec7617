package proxmox

import (
	"context"
	"net/http"
	"net/url"
	"strconv"

	"terraform-provider-pve/internal/base/problem"
)

// CreateVM makes a stopped VM. IsIDConflict tells that another guest has the id.
func (c *Client) CreateVM(ctx context.Context, vm VM, pool string, settings Settings) error {
	params := url.Values{"vmid": {strconv.Itoa(vm.ID)}}
	setIfAny(params, "pool", pool)
	for key, value := range settings {
		setIfAny(params, key, value)
	}
	return c.run(ctx, request{
		method: http.MethodPost, path: Path("nodes", vm.Host, "qemu"), params: params,
		leftoverWarning: problem.New("An empty VM "+strconv.Itoa(vm.ID)+" may be left on "+vm.Host,
			"Proxmox reserved the id and then failed to start its task. Only root can remove what it left. "+
				"If `qm config %[1]d` there shows nothing but the lock, run: qm unlock %[1]d && qm destroy %[1]d", vm.ID),
	})
}

// MakeTemplate converts a stopped VM. Setting `template` instead would leave disks that cannot be linked to.
func (c *Client) MakeTemplate(ctx context.Context, vm VM) error {
	return c.Task(ctx, http.MethodPost, vm.path("template"), nil)
}

// HasLinkedClones tells that Proxmox kept a template for that reason.
func HasLinkedClones(err error) bool { return Says(err, "still in use by linked clone") }

// GuestHostname asks the guest agent.
func (c *Client) GuestHostname(ctx context.Context, vm VM) (string, error) {
	var reply struct {
		Result struct {
			Name Text `json:"host-name"`
		}
	}
	err := c.Get(ctx, vm.path("agent", "get-host-name"), nil, &reply)
	return string(reply.Result.Name), err
}
