package pvesim_test

import (
	"fmt"
	"strings"
	"testing"

	"terraform-provider-pve/internal/pvesim"
)

func TestAVMIsStoredWithSettingsThatItCannotStartWith(t *testing.T) {
	w := quickWorld()
	w.PCIMappings = []pvesim.PCIMapping{{ID: "gpu", Devices: map[string][]string{"pve1": {"0000:01:00.0"}}, Types: map[string]int{"half": 1}}}
	c := start(t, pvesim.Options{World: w})
	c.must("POST /nodes/pve1/qemu", "vmid=100", "hostpci0=mapping=gpu,mdev=half", "start=1")
	contains(t, c.call("GET /nodes/pve1/hardware/pci/gpu/mdev"), `"type":"half"`, `"available":0`)
	id := 100
	for settings, want := range map[string]string{
		"memory=4096 numa=1 numa0=cpus=0,memory=2048": "total memory for NUMA nodes must be equal",
		"cores=2 vcpus=4":                   "QEMU exited with code 1",
		"hotplug=memory":                    "NUMA needs to be enabled",
		"hotplug=memory numa=1 memory=3000": "must be aligned to 512",
		"hostpci0=mapping=gpu,pcie=1":       "q35 machine model is not enabled",
		"hostpci0=mapping=gpu,mdev=half":    "could not create mediated device",
		"usb0=mapping=stick":                "USB device mapping not found for 'stick'",
	} {
		id++
		c.must("POST /nodes/pve1/qemu", append(strings.Fields(settings), fmt.Sprint("vmid=", id))...)
		contains(t, c.try(fmt.Sprintf("POST /nodes/pve1/qemu/%d/status/start", id)), want)
	}
}
