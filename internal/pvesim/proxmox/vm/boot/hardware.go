package boot

import (
	"terraform-provider-pve/internal/pvesim/core/cluster"
	"terraform-provider-pve/internal/pvesim/core/reply"
	"terraform-provider-pve/internal/pvesim/core/task"
	"terraform-provider-pve/internal/pvesim/proxmox/vm"
	"terraform-provider-pve/internal/pvesim/proxmox/vm/qemuconf"
)

// checkHardware is what QEMU's command line needs from the host.
func (s *Service) checkHardware(j *task.Job, v *vm.VM) error {
	if v.Host.NoKVM && v.Config["kvm"] != "0" {
		return reply.Fail("KVM virtualisation configured, but not available. Either disable in VM configuration or enable in BIOS.")
	}
	if v.Config.Cores() > v.Host.CPUs {
		return reply.Fail("MAX %d vcpus allowed per VM on this node", v.Host.CPUs)
	}
	for _, d := range v.Config.Drives() {
		if _, _, err := s.Storages.Open(j, d.File()); err != nil && d.Managed() {
			return err
		}
		if d.Values["iothread"] == "1" && qemuconf.Family(d.Key) == "scsi" && v.Config["scsihw"] != "virtio-scsi-single" {
			j.Warn("iothread is only valid with virtio disk or virtio-scsi-single controller, ignoring")
		}
	}
	if v.Config["bios"] == "ovmf" && v.Config["efidisk0"] == "" {
		j.Warn("no efidisk configured! Using temporary efivars disk.")
	}
	return s.CheckBridgesExist(j, v, v.Host)
}

func (s *Service) CheckBridgesExist(j *task.Job, v *vm.VM, h *cluster.Host) error {
	for _, key := range v.Config.Keys("net") {
		nic := qemuconf.NetFormat.Parse(v.Config[key])
		if bridge := nic["bridge"]; bridge != "" && !h.HasBridge(bridge) {
			if j.Release >= 9 {
				return reply.Fail("bridge '%s' does not exist", bridge)
			}
			j.Log("bridge '%s' does not exist", bridge)
			return reply.Fail("start failed: QEMU exited with code 1")
		}
		if err := s.SDN.CheckVNetTag(j, nic); err != nil {
			return err
		}
	}
	return nil
}
