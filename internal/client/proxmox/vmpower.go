package proxmox

import (
	"context"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"
)

// Power is whether a VM runs right now. PID tells one run from the next on the same host.
type Power struct {
	Running bool
	PID     int
	// HA is not known to HostPower.
	HA VMHAState
}

type powerRow struct {
	Status    string
	VMID, PID Int
	HA        vmHARow
}

func (r powerRow) power() Power {
	return Power{Running: r.Status == "running", PID: int(r.PID), HA: r.HA.state()}
}

// Power asks the VM's host.
func (c *Client) Power(ctx context.Context, vm VM) (Power, error) {
	var row powerRow
	err := c.Get(ctx, vm.path("status", "current"), nil, &row)
	return row.power(), err
}

// HostPower asks a host about all of its VMs at once.
func (c *Client) HostPower(ctx context.Context, host string) (map[int]Power, error) {
	var rows []powerRow
	if err := c.Get(ctx, Path("nodes", host, "qemu"), nil, &rows); err != nil {
		return nil, err
	}
	power := make(map[int]Power, len(rows))
	for _, row := range rows {
		power[int(row.VMID)] = row.power()
	}
	return power, nil
}

// Start succeeds for a VM that already runs.
func (c *Client) Start(ctx context.Context, vm VM) error {
	_, err := c.StartOrQueue(ctx, vm)
	return err
}

// StartOrQueue is Start, and tells whether the VM is under HA, which has then only been asked.
func (c *Client) StartOrQueue(ctx context.Context, vm VM) (underHA bool, err error) {
	var upid Text
	if err = c.do(ctx, request{method: http.MethodPost, path: vm.path("status", "start")}, &upid); err == nil && upid != "" {
		err = c.Wait(ctx, string(upid))
	}
	// Its helper processes fail with like words.
	if failedWith(err, "VM "+strconv.Itoa(vm.ID)+" already running") {
		err = nil
	}
	return strings.Contains(string(upid), ":hastart:"), err
}

// Shutdown asks the guest to power off, and stops the VM hard after grace.
func (c *Client) Shutdown(ctx context.Context, vm VM, grace time.Duration) error {
	params := url.Values{"timeout": {strconv.Itoa(int(grace.Seconds()))}, "forceStop": {"1"}}
	return c.Task(ctx, http.MethodPost, vm.path("status", "shutdown"), params)
}

// Reboot ends when the VM is down. Proxmox then starts it apart from the task, with what was pending.
func (c *Client) Reboot(ctx context.Context, vm VM, grace time.Duration) error {
	return c.Task(ctx, http.MethodPost, vm.path("status", "reboot"), url.Values{"timeout": {strconv.Itoa(int(grace.Seconds()))}})
}

// Stop cuts the power, even while someone's shutdown is waiting.
func (c *Client) Stop(ctx context.Context, vm VM) error {
	err := c.Task(ctx, http.MethodPost, vm.path("status", "stop"), url.Values{"overrule-shutdown": {"1"}})
	if Says(err, "Not applicable for HA resources") {
		return c.Task(ctx, http.MethodPost, vm.path("status", "stop"), nil)
	}
	return err
}
