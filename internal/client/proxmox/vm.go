package proxmox

import (
	"context"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"terraform-provider-pve/internal/base/problem"
)

// MinVMID and MaxVMID bound a guest's id.
const MinVMID, MaxVMID = 100, 999_999_999

// VM is where a VM is thought to be. A call to the wrong host fails as if it did not exist.
type VM struct {
	Host string
	ID   int
}

func (vm VM) path(segments ...any) string {
	return Path(append([]any{"nodes", vm.Host, "qemu", vm.ID}, segments...)...)
}

// IsNotOnHost tells that the VM is missing, or has merely moved to another host.
func IsNotOnHost(err error) bool {
	return Says(err, ".conf' does not exist", "unable to find configuration file for VM")
}

// Clone is a request to copy a template.
type Clone struct {
	ID                int
	Name, Description string
	Linked            bool
	// Pool, Storage and Host may be empty: none, the template's, the template's.
	Pool, Storage, Host string
	// Format is for full clones. If empty, each disk keeps its own.
	Format string
}

// Clone never repeats a request that may have started a task. Proxmox claims the id only inside the task.
func (c *Client) Clone(ctx context.Context, template VM, clone Clone) error {
	params := url.Values{
		"newid": {strconv.Itoa(clone.ID)}, "name": {clone.Name},
		"description": {clone.Description}, "full": {Flag(!clone.Linked)},
	}
	setIfAny(params, "pool", clone.Pool)
	setIfAny(params, "storage", clone.Storage)
	setIfAny(params, "target", clone.Host)
	setIfAny(params, "format", clone.Format)
	return c.Task(ctx, http.MethodPost, template.path("clone"), params)
}

// IsIDConflict tells that a clone created nothing because another guest has, or is taking, its id.
func IsIDConflict(err error, id int) bool {
	n := strconv.Itoa(id)
	return Says(err, "config file already exists", "VM "+n+" already exists", "CT "+n+" already exists",
		n+".conf' failed: File exists", "lock-"+n+".conf' - got timeout")
}

// RunningClones returns the tasks that are copying a template now.
func (c *Client) RunningClones(ctx context.Context, template VM) ([]string, error) {
	var rows []struct {
		UPID    string
		Endtime Int
	}
	params := url.Values{"source": {"active"}, "typefilter": {"qmclone"}, "vmid": {strconv.Itoa(template.ID)}}
	if err := c.Get(ctx, Path("nodes", template.Host, "tasks"), params, &rows); err != nil {
		return nil, err
	}
	var upids []string
	for _, row := range rows {
		if row.Endtime == 0 {
			upids = append(upids, row.UPID)
		}
	}
	return upids, nil
}

// Migrate moves a stopped VM, and its local disks to storage unless that is empty.
func (c *Client) Migrate(ctx context.Context, vm VM, host, storage string) error {
	params := url.Values{"target": {host}}
	setIfAny(params, "targetstorage", storage)
	return c.Task(ctx, http.MethodPost, vm.path("migrate"), params)
}

// MoveDisk moves a disk to another storage and frees the original. The format may be empty.
func (c *Client) MoveDisk(ctx context.Context, vm VM, slot, storage, format, digest string) error {
	params := url.Values{"disk": {slot}, "storage": {storage}, "delete": {"1"}, "digest": {digest}}
	setIfAny(params, "format", format)
	return c.Task(ctx, http.MethodPost, vm.path("move_disk"), params)
}

// Resize grows a disk to an absolute size, which makes it safe to repeat.
func (c *Client) Resize(ctx context.Context, vm VM, slot string, sizeMiB int64, digest string) error {
	size := strconv.FormatInt(sizeMiB, 10) + "M"
	if sizeMiB%1024 == 0 {
		size = strconv.FormatInt(sizeMiB/1024, 10) + "G"
	}
	params := url.Values{"disk": {slot}, "size": {size}}
	setIfAny(params, "digest", digest)
	return c.Task(ctx, http.MethodPut, vm.path("resize"), params)
}

// Destroy deletes a stopped VM and the volumes in its config that it owns. It never
// sweeps unreferenced disks, which someone may have set aside.
func (c *Client) Destroy(ctx context.Context, vm VM) error {
	err := c.Task(ctx, http.MethodDelete, vm.path(), nil)
	// Purging also edits backup jobs, so it is used only where Proxmox insists.
	if Says(err, "purge parameter not set", "replication") {
		if err := c.removeReplicas(ctx, vm); err != nil {
			return err
		}
		return c.Task(ctx, http.MethodDelete, vm.path(), url.Values{"purge": {"1"}})
	}
	return err
}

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
