package boot

import (
	"cmp"
	"slices"
	"strings"

	"terraform-provider-pve/internal/pvesim/core/param"
	"terraform-provider-pve/internal/pvesim/core/reply"
	"terraform-provider-pve/internal/pvesim/proxmox/vm/qemuconf"
)

// With memory hotplug a VM starts with a fixed part, and gets the rest in modules.
const staticMemoryMiB, firstModuleMiB, modulesOfOneSize = 1024, 512, 32

// checkSize refuses the CPU and memory settings that Proxmox stores, and cannot start a VM with.
func checkSize(c qemuconf.Config) error {
	memory, nodes := c.MemoryMiB(), c.Keys("numa")
	if c.Hotplug("memory") {
		if err := checkMemoryHotplug(c); err != nil {
			return err
		}
	}
	if c["hugepages"] != "" && !c.Flag("numa") {
		return reply.Fail("numa needs to be enabled to use hugepages")
	}
	if page, size := param.Atoi(c["hugepages"]), memory/cmp.Or(param.Atoi(c["sockets"]), 1); page > 0 && len(nodes) == 0 && size%page != 0 {
		return reply.Fail("Memory size %d is not a multiple of the requested hugepages size %d", size, page)
	}
	total, lastCPU := 0, c.VCPUs()-1
	if c.Flag("numa") {
		for _, key := range nodes {
			total += param.Atoi(c.NUMANode(key)["memory"])
			for cpu := range strings.FieldsFuncSeq(c.NUMANode(key)["cpus"], func(r rune) bool { return r == '-' || r == ';' }) {
				lastCPU = max(lastCPU, param.Atoi(cpu))
			}
		}
	}
	switch {
	case total != 0 && total != memory:
		return reply.Fail("total memory for NUMA nodes must be equal to vm static memory")
	case lastCPU >= c.Cores():
		return reply.Fail("start failed: QEMU exited with code 1")
	}
	return nil
}

func checkMemoryHotplug(c qemuconf.Config) error {
	switch memory := c.MemoryMiB(); {
	case !c.Flag("numa"):
		return reply.Fail("NUMA needs to be enabled for memory hotplug")
	case len(c.Keys("numa")) > 0:
		return reply.Fail("cannot enable memory hotplugging with custom NUMA topology")
	case memory < staticMemoryMiB:
		return reply.Fail("minimum memory must be %dMB", staticMemoryMiB)
	case len(c.Keys("virtiofs")) > 0:
		return reply.Fail("Memory hotplug does not work in combination with virtio-fs.")
	}
	for size, i := staticMemoryMiB, 0; size < c.MemoryMiB(); i++ {
		module := firstModuleMiB << (i / modulesOfOneSize)
		if size += module; size > c.MemoryMiB() {
			return reply.Fail("memory size (%d) must be aligned to %d for hotplugging", c.MemoryMiB(), module)
		}
	}
	return nil
}

// checkSlots refuses a device in a place that the machine does not have.
func checkSlots(c qemuconf.Config) error {
	pcie := func(key string) bool { return qemuconf.PCIFormat.Parse(c[key])["pcie"] == "1" }
	if slices.ContainsFunc(c.Keys("hostpci"), pcie) && !strings.Contains(c["machine"], "q35") {
		return reply.Fail("q35 machine model is not enabled")
	}
	for _, key := range c.Keys("usb") {
		if qemuconf.KeyNumber(key) >= 5 && !slices.Contains([]string{"l26", "win8", "win10", "win11"}, c["ostype"]) {
			return reply.Fail("using %s is only possible with machine type >= 7.1 and ostype l26 or windows > 7", key)
		}
	}
	return nil
}
