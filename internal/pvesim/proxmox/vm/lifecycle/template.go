package lifecycle

import (
	"terraform-provider-pve/internal/pvesim/core/api"
	"terraform-provider-pve/internal/pvesim/core/reply"
	"terraform-provider-pve/internal/pvesim/core/task"
	"terraform-provider-pve/internal/pvesim/proxmox/vm"
)

func (s *Service) makeTemplate(c *api.Call, v *vm.VM) (any, error) {
	check := func(v *vm.VM) error {
		switch err := v.CheckLock(false); {
		case err != nil:
			return err
		case len(v.Snapshots) > 0:
			return reply.Fail("unable to create template, because VM contains snapshots")
		case v.Config.Flag("template") && !c.Has("disk"):
			return reply.Fail("you can't convert a template to a template")
		case v.Process != nil:
			return reply.Fail("you can't convert a VM to template if VM is running")
		}
		return nil
	}
	if err := check(v); err != nil {
		return nil, err
	}
	return c.ForkVMTask("qmtemplate", func(j *task.Job) error {
		return s.VMs.WithLock(j, c.VMID(), func(v *vm.VM) error {
			if err := check(v); err != nil {
				return err
			}
			if err := j.Work(); err != nil {
				return err
			}
			v.Config["template"] = "1"
			for _, d := range v.Config.Drives() {
				if !c.Has("disk") || c.Text("disk") == d.Key {
					s.Volumes.MakeBase(j, v, d)
				}
			}
			return nil
		})
	})
}
