package module

import (
	"net/url"
	"strings"
	"testing"

	"terraform-provider-pve/internal/pvesim"
	"terraform-provider-pve/internal/pvesim/nocloud"
	"terraform-provider-pve/internal/test/testenv"
	"terraform-provider-pve/internal/test/testenv/expect"
)

func TestNodesHaveTheTemplatesLoginTheirOwnNamesAndTheirMounts(t *testing.T) {
	t.Parallel()
	const key = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAABAgMEBQYHCAkKCwwNDg8QERITFBUWFxgZGhscHR4f template"
	w := start(t, testenv.WithWorld(func(world *pvesim.World) {
		for _, vm := range world.VMs {
			vm.Config["ciuser"], vm.Config["sshkeys"] = "packer", url.PathEscape(key)
		}
	}))
	pool := func(disks string) string {
		return workers("2", "data_disks = { "+disks+" }")
	}
	const images = `images = { size_gib = 1, mount_path = "/var/lib/containerd/", fstype = "xfs" }`
	e := &editor{w, []string{
		staticCluster, w.loopback(), lone, pool(images), network(`api_vip = "192.0.2.10", dns_search = []`), `user_data = "#cloud-config\nhostname: leftover\n"`,
	}}
	e.edit().AddModule().Run("get")
	w.ws.Apply()
	for _, name := range []string{"prod-cp-1", "prod-w-1", "prod-w-2"} {
		g := w.guest(name)
		expect.Equal(t, "the host name", nocloud.Files{MetaData: g.MetaData, UserData: g.UserData, VendorData: g.VendorData}.Hostname(), name)
		expect.Contains(t, name+"'s login", string(g.MetaData)+unpacked(g.VendorData), key, "packer")
		expect.Lacks(t, name+"'s network", string(g.NetworkConfig), "search")
		expect.Equal(t, name+" mounts the disk", g.MountPaths()["images"] == "/var/lib/containerd", strings.Contains(name, "-w-"))
	}
	w.ws.ExpectEmptyPlan()

	boots, _ := w.during(func() {
		e.edit(pool(images+`, data = { size_gib = 1, mount_path = "/mnt/data" }`), `ssh_keys = []`).Apply()
	})
	expect.Same(t, "boots", boots)
	g, _ := w.Guest(w.API.VMNamed("prod-w-2").ID)
	expect.Equal(t, "the new mount", g.MountPaths()["data"], "/mnt/data")
	expect.Same(t, "the keys", g.System.Keys)
	w.ws.ExpectEmptyPlan()
}
