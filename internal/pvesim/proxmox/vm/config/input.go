package config

import (
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/google/uuid"
	"golang.org/x/crypto/ssh"

	"terraform-provider-pve/internal/pvesim/core/api"
	"terraform-provider-pve/internal/pvesim/core/conf"
	"terraform-provider-pve/internal/pvesim/core/reply"
	"terraform-provider-pve/internal/pvesim/core/task"
	"terraform-provider-pve/internal/pvesim/proxmox/vm"
	"terraform-provider-pve/internal/pvesim/proxmox/vm/privileges"
	"terraform-provider-pve/internal/pvesim/proxmox/vm/qemuconf"
)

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
	for _, key := range conf.SortedKeys(values) {
		switch value := values[key]; {
		case !c.Has(key):
			return nil, reply.Fail("unable to parse value of '%s' - got undefined value", key)
		case key == "description":
			values[key] = strings.TrimRight(value, " \t\r\n")
		case strings.Contains(value, "\n"):
			return nil, reply.Fail("unable to parse value of '%s' - property contains a line feed", key)
		case key == "sshkeys" && !validSSHKeys(value):
			return nil, reply.Fail("SSH public key validation error")
		case key == "cpuunits" && conf.Atoi(value) > maxCPUWeight:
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
func (s *Service) readUpdate(c *api.Call) (*Update, error) {
	values, err := ReadOptions(c)
	if err = reply.FirstError(c.RootOnlyParams("skiplock"), err); err != nil {
		return nil, err
	}
	u := &Update{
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
		privileges.CheckOptionKeys(c.Job, u.VMID, "", append(slices.Clone(u.deletes), conf.SortedKeys(values)...)),
		s.Privileges.CheckStorageAccess(c.Job, u.VMID, values), s.Privileges.CheckBridges(c.Job, values),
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
