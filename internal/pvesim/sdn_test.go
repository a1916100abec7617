package pvesim_test

import (
	"testing"

	"terraform-provider-pve/internal/pvesim"
)

// stageEVPN writes the zone "ev" for pve1 and pve2, with the VNet "net1", and does not apply it.
func (c *cluster) stageEVPN() {
	c.t.Helper()
	c.must("POST /cluster/sdn/controllers", "controller=evpn", "type=evpn", "asn=65000", "peers=192.0.2.11,192.0.2.12")
	c.must("POST /cluster/sdn/zones", "zone=ev", "type=evpn", "controller=evpn", "vrf-vxlan=100", "nodes=pve1,pve2")
	c.must("POST /cluster/sdn/vnets", "vnet=net1", "zone=ev", "tag=101")
}

func TestAVNetIsABridgeOnTheHostsOfItsZoneOnceApplied(t *testing.T) {
	c := start(t, pvesim.Options{})
	c.stageEVPN()
	c.must("POST /nodes/pve1/qemu", "vmid=100", "net0=virtio,bridge=net1")
	c.must("POST /nodes/pve3/qemu", "vmid=101", "net0=virtio,bridge=net1")
	c.must("POST /nodes/pve1/qemu", "vmid=102", "net0=virtio,bridge=net1,tag=5")
	contains(t, c.try("POST /nodes/pve1/qemu/100/status/start"), "bridge 'net1' does not exist")
	lacks(t, c.call("GET /nodes/pve1/network", "type=any_bridge"), "net1")

	c.must("PUT /cluster/sdn")
	c.must("POST /nodes/pve1/qemu/100/status/start")
	contains(t, c.try("POST /nodes/pve3/qemu/101/status/start"), "bridge 'net1' does not exist")
	contains(t, c.try("POST /nodes/pve1/qemu/102/status/start"), "start failed")
	contains(t, c.call("GET /nodes/pve1/network", "type=any_bridge"), `"iface":"net1"`, `"iface":"vmbr0"`)
	lacks(t, c.call("GET /nodes/pve1/network"), "net1")
	lacks(t, c.call("GET /nodes/pve3/network", "type=any_bridge"), "net1")
	contains(t, c.call("GET /cluster/resources"), "network/pve2/zone/ev")
	lacks(t, c.call("GET /cluster/resources"), "network/pve3/zone/ev")

	c.must("POST /nodes/pve1/qemu/100/status/stop")
	c.must("DELETE /cluster/sdn/vnets/net1")
	c.must("PUT /cluster/sdn")
	contains(t, c.try("POST /nodes/pve1/qemu/100/status/start"), "bridge 'net1' does not exist")
}

func TestAnSDNApplyEndsOKAlthoughAHostMissedIt(t *testing.T) {
	for name, trouble := range map[string]struct {
		cause  func(*pvesim.Server, string) error
		status string
	}{
		"failed":  {(*pvesim.Server).FailNetworkReload, `"status":"error"`},
		"stalled": {(*pvesim.Server).StallNetworkReload, `"status":"pending"`},
	} {
		t.Run(name, func(t *testing.T) {
			c := start(t, pvesim.Options{})
			c.stageEVPN()
			c.must("POST /nodes/pve2/qemu", "vmid=100", "net0=virtio,bridge=net1")
			if err := trouble.cause(c.Server, "pve2"); err != nil {
				t.Fatal(err)
			}
			c.must("PUT /cluster/sdn")
			contains(t, c.call("GET /nodes/pve1/sdn/zones/ev/content"), `"status":"available"`)
			contains(t, c.call("GET /nodes/pve2/sdn/zones/ev/content"), trouble.status)
			contains(t, c.call("GET /nodes/pve2/sdn/zones"), trouble.status)
			contains(t, c.call("GET /nodes/pve2/network", "type=vnet"), `"active":"1"`)
			contains(t, c.try("POST /nodes/pve2/qemu/100/status/start"), "bridge 'net1' does not exist")

			if err := c.MendNetworkReload("pve2"); err != nil {
				t.Fatal(err)
			}
			contains(t, c.call("GET /nodes/pve2/sdn/zones/ev/content"), `"status":"available"`)
			c.must("POST /nodes/pve2/qemu/100/status/start")
		})
	}
}

func TestAHostThatWasDownCatchesUpAtTheNextSDNApply(t *testing.T) {
	c := start(t, pvesim.Options{})
	c.stageEVPN()
	c.switchHost("pve2", "down")
	c.must("PUT /cluster/sdn")
	c.switchHost("pve2", "up")
	contains(t, c.call("GET /nodes/pve2/sdn/zones/ev/content"), `"status":"pending"`)
	c.must("PUT /cluster/sdn")
	contains(t, c.call("GET /nodes/pve2/sdn/zones/ev/content"), `"status":"available"`)
}

func TestAVNetIsUsedByARightOnItsZone(t *testing.T) {
	w := quickWorld()
	w.Users = append(w.Users, pvesim.User{ID: "dev@pve", Tokens: []pvesim.Token{{Name: "t"}}})
	w.ACL = []pvesim.ACLEntry{
		{Path: "/vms", Subject: "dev@pve", Role: "PVEVMAdmin"}, {Path: "/sdn/zones/ev", Subject: "dev@pve", Role: "PVESDNUser"},
	}
	c := start(t, pvesim.Options{World: w})
	c.stageEVPN()
	c.must("POST /cluster/sdn/zones", "zone=other", "type=simple")
	c.must("POST /cluster/sdn/vnets", "vnet=net2", "zone=other")
	c.client.Transport = asToken{c.client.Transport, c.Token("dev@pve!t")}

	c.must("POST /nodes/pve1/qemu", "vmid=100", "net0=virtio,bridge=net1")
	contains(t, c.try("POST /nodes/pve1/qemu", "vmid=101", "net0=virtio,bridge=net2"), "(/sdn/zones/other/net2, SDN.Use)")
	contains(t, c.call("GET /cluster/sdn/vnets", "pending=1"), "net1")
	lacks(t, c.call("GET /cluster/sdn/vnets", "pending=1"), "net2")
	contains(t, c.call("DELETE /cluster/sdn/vnets/net1"), "403", "(/sdn/zones/ev/net1, SDN.Allocate)")
	contains(t, c.call("PUT /cluster/sdn"), "403", "(/sdn, SDN.Allocate)")
}
