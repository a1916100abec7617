package pvesim

// checkHardware is what QEMU's command line needs from the host.
func (j *job) checkHardware(v *vm) error {
	if v.host.NoKVM && v.config["kvm"] != "0" {
		return fail("KVM virtualisation configured, but not available. Either disable in VM configuration or enable in BIOS.")
	}
	if v.config.cores() > v.host.CPUs {
		return fail("MAX %d vcpus allowed per VM on this node", v.host.CPUs)
	}
	for _, d := range v.config.drives() {
		if _, _, err := j.open(d.file()); err != nil && d.managed() {
			return err
		}
		if d.values["iothread"] == "1" && family(d.key) == "scsi" && v.config["scsihw"] != "virtio-scsi-single" {
			j.warn("iothread is only valid with virtio disk or virtio-scsi-single controller, ignoring")
		}
	}
	if v.config["bios"] == "ovmf" && v.config["efidisk0"] == "" {
		j.warn("no efidisk configured! Using temporary efivars disk.")
	}
	return j.checkBridgesExist(v, v.host)
}

func (j *job) checkBridgesExist(v *vm, h *host) error {
	for _, key := range v.config.keys("net") {
		nic := netFormat.Parse(v.config[key])
		if bridge := nic["bridge"]; bridge != "" && !h.hasBridge(bridge) {
			if j.release >= 9 {
				return fail("bridge '%s' does not exist", bridge)
			}
			j.log("bridge '%s' does not exist", bridge)
			return fail("start failed: QEMU exited with code 1")
		}
		if err := j.checkVNetTag(nic); err != nil {
			return err
		}
	}
	return nil
}
