// Package config serves a VM's config: reads, updates and who may make them, pending changes, and the resizing and moving of disks.
package config

import (
	"fmt"
	"maps"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/google/uuid"
	"golang.org/x/crypto/ssh"

	"terraform-provider-pve/internal/pvesim/core/api"
	"terraform-provider-pve/internal/pvesim/core/param"
	"terraform-provider-pve/internal/pvesim/core/reply"
	"terraform-provider-pve/internal/pvesim/core/task"
	"terraform-provider-pve/internal/pvesim/proxmox/datacenter"
	"terraform-provider-pve/internal/pvesim/proxmox/replication"
	"terraform-provider-pve/internal/pvesim/proxmox/sdn"
	"terraform-provider-pve/internal/pvesim/proxmox/storage"
	"terraform-provider-pve/internal/pvesim/proxmox/vm"
	"terraform-provider-pve/internal/pvesim/proxmox/vm/boot"
	"terraform-provider-pve/internal/pvesim/proxmox/vm/qemuconf"
)

type Service struct {
	Boot        *boot.Service
	Datacenter  *datacenter.Service
	Replication *replication.Service
	SDN         *sdn.State
	Storages    *storage.Registry
	VMs         *vm.Registry
}

func (s *Service) Routes() []api.Route {
	anyConfig := api.OnVM("VM.Config.Disk", "VM.Config.CDROM", "VM.Config.CPU", "VM.Config.Memory", "VM.Config.Network",
		"VM.Config.HWType", "VM.Config.Options", "VM.Config.Cloudinit")
	changes := qemuconf.Options.With(param.Set{
		"delete": param.ConfigID.List(), "revert": param.ConfigID.List(), "force": param.Bool.Needs("delete"),
		"digest": param.GivenDigest, "skiplock": param.Bool, "cdrom": qemuconf.Options["ide2"],
	})
	return append(s.diskRoutes(),
		api.On("GET "+api.VMPath+"/config", param.Set{"current": param.Bool, "snapshot": qemuconf.SnapshotName}, api.OnVM("VM.Audit"), s.VMs.Handler(readConfig)),
		api.On("GET "+api.VMPath+"/pending", nil, api.OnVM("VM.Audit"), s.VMs.Handler(readPending)),
		api.On("PUT "+api.VMPath+"/config", changes, anyConfig, api.Finding(s.readUpdate, updateNow)),
		api.On("POST "+api.VMPath+"/config", changes.With(param.Set{
			"background_delay": param.Int.Min(1).Max(30), "import-working-storage": param.StorageID,
		}), anyConfig, api.Finding(s.readUpdate, updateInTask)),
		api.On("PUT "+api.VMPath+"/unlink", param.Set{"idlist": param.ConfigID.List().Required(), "force": param.Bool}, api.OnVM("VM.Config.Disk"), s.unlink),
	)
}

// readConfig shows pending changes as if they were applied, unless asked for the current ones.
func readConfig(c *api.Call, v *vm.VM) (any, error) {
	if c.Has("snapshot") && c.Flag("current") {
		const problem = "cannot use 'snapshot' parameter with 'current'"
		return nil, reply.BadParams(map[string]string{"snapshot": problem, "current": problem})
	}
	if c.Has("snapshot") {
		o, err := v.ShowSnapshot(c.Text("snapshot"))
		o["digest"] = v.Digest()
		return o, err
	}
	values := maps.Clone(v.Config)
	if !c.Flag("current") {
		maps.Copy(values, v.Pending)
		for key := range v.PendingDeletes {
			delete(values, key)
		}
	}
	o := reply.Object{"digest": v.Digest()}
	for key, value := range values {
		o[key] = qemuconf.DisplayValue(key, value)
	}
	return o, nil
}

func readPending(_ *api.Call, v *vm.VM) (any, error) {
	list := []reply.Object{{"key": "digest", "value": v.Digest()}}
	for _, key := range param.SortedSet(append(param.SortedKeys(v.Config), param.SortedKeys(v.Pending)...)) {
		o := reply.Object{"key": key}
		for field, values := range map[string]qemuconf.Config{"value": v.Config, "pending": v.Pending} {
			if value, ok := values[key]; ok {
				o[field] = qemuconf.DisplayValue(key, value)
			}
		}
		if force, ok := v.PendingDeletes[key]; ok {
			o["delete"] = 1 + reply.Bit(force)
		}
		list = append(list, o)
	}
	return list, nil
}

func updateNow(c *api.Call, u *update) (any, error) { return nil, u.run(c.Job) }

func updateInTask(c *api.Call, u *update) (any, error) {
	return c.AwaitTask(c.Fork("qmconfig", c.Text("vmid"), u.run), c.Number("background_delay"), fmt.Sprintf("failed to update VM %d: ", u.VMID))
}

func (s *Service) unlink(c *api.Call) (any, error) {
	c.Params["delete"] = c.Params["idlist"]
	return api.Finding(s.readUpdate, updateNow)(c)
}

const maxCPUWeight = 10000 // of cgroup v2

// ReadOptions takes a request's config values and gives them the form in which they are stored.
func ReadOptions(c *api.Call) (qemuconf.Config, error) {
	if cd := c.Text("cdrom"); cd != "" {
		if !strings.Contains(cd, "media=") {
			cd += ",media=cdrom"
		}
		c.Params.Set("ide2", cd)
	}
	values := qemuconf.Config(c.Given(qemuconf.Options))
	for _, key := range param.SortedKeys(values) {
		switch value := values[key]; {
		case !c.Has(key):
			return nil, reply.Fail("unable to parse value of '%s' - got undefined value", key)
		case key == "description":
			values[key] = strings.TrimRight(value, " \t\r\n")
		case strings.Contains(value, "\n"):
			return nil, reply.Fail("unable to parse value of '%s' - property contains a line feed", key)
		case key == "sshkeys" && !validSSHKeys(value):
			return nil, reply.Fail("SSH public key validation error")
		case key == "cpuunits" && param.Atoi(value) > maxCPUWeight:
			values[key] = strconv.Itoa(maxCPUWeight)
		case key == "vmgenid" && value == "1":
			values[key] = uuid.NewString()
		case qemuconf.Family(key) == "net":
			values[key] = vm.NormalizeNIC(c.Job.Cluster, value, false)
		case qemuconf.IsDrive(key):
			d := qemuconf.ParseDrive(key, value)
			if d.Values["media"] == "" && (d.File() == "none" || d.File() == "cdrom") {
				d.Values["media"] = "cdrom"
			}
			if err := d.CheckSyntax(); err != nil {
				return nil, err
			}
			values[key] = d.String()
		}
	}
	return values, nil
}

func (s *Service) checkHookScript(j *task.Job, volid string) error {
	if volid == "" {
		return nil
	}
	ref, err := s.Storages.ParseVolume(volid)
	if err != nil {
		return reply.BadParam("hookscript", "%v\n", err)
	}
	switch info, err := os.Stat(j.Host.LocalPath(ref.Path())); {
	case ref.Content != "snippets":
		return reply.BadParam("hookscript", "'%s' is not in the snippets directory\n", volid)
	case err != nil:
		return reply.BadParam("hookscript", "script '%s' does not exist\n", volid)
	case info.Mode()&0o111 == 0:
		return reply.BadParam("hookscript", "script '%s' is not executable\n", volid)
	}
	return nil
}

func validSSHKeys(encoded string) bool {
	text, err := url.PathUnescape(encoded)
	for line := range strings.Lines(text) {
		if _, _, _, _, err := ssh.ParseAuthorizedKey([]byte(line)); err != nil && strings.TrimSpace(line) != "" {
			return false
		}
	}
	return err == nil
}

// readUpdate makes every check whose failure is the reply's, and never a task's.
func (s *Service) readUpdate(c *api.Call) (*update, error) {
	values, err := ReadOptions(c)
	if err = reply.FirstError(c.RootOnlyParams("skiplock"), err); err != nil {
		return nil, err
	}
	u := &update{
		Service: s, VMID: c.VMID(), Values: values, deletes: c.List("delete"), reverts: c.List("revert"),
		digest: c.Text("digest"), force: c.Flag("force"), skipLock: c.Flag("skiplock"),
	}
	if i := slices.Index(u.deletes, "cdrom"); i >= 0 {
		u.deletes[i] = "ide2"
	}
	if len(values)+len(u.deletes)+len(u.reverts) == 0 {
		return nil, reply.Fail("no options specified")
	}
	for _, verb := range []string{"revert", "delete"} {
		for _, key := range c.List(verb) {
			if verb == "delete" && slices.Contains(u.reverts, key) {
				return nil, reply.BadParam("revert", "you can't use '-delete %s' and -revert %[1]s' at the same time", key)
			}
			if _, known := qemuconf.Options[key]; !known && key != "cdrom" {
				return nil, reply.BadParam(verb, "unknown option '%s'", key)
			}
			if c.Has(key) {
				return nil, reply.BadParam("delete", "you can't use '-%s' and -%s %[1]s' at the same time", key, verb)
			}
		}
	}
	if err = reply.FirstError(
		s.Replication.CheckReplicatedDrives(u.VMID, values), s.checkHookScript(c.Job, values["hookscript"]),
		CheckOptionKeys(c.Job, u.VMID, "", append(slices.Clone(u.deletes), param.SortedKeys(values)...)),
		s.CheckStorageAccess(c.Job, u.VMID, values), s.CheckBridges(c.Job, values),
	); err != nil {
		return nil, err
	}
	// Release 8 waits for the flock before it looks at the config, so a VM that a task is working on times out.
	if c.Release < 9 {
		return u, s.VMs.WithLock(c.Job, u.VMID, func(v *vm.VM) error { return u.check(c.Job, v) })
	}
	v, err := s.VMs.Load(c.Job, u.VMID)
	if err != nil {
		return nil, err
	}
	return u, u.check(c.Job, v)
}
