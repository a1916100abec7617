package pvesim

import (
	"slices"

	"terraform-provider-pve/internal/pvesim/param"
)

type reloadBehaviour int

const (
	reloadWorks reloadBehaviour = iota
	reloadFails
	reloadStalls
)

// hostSDN is how far a host has followed the running config.
type hostSDN struct {
	version int      // of the config that it last read
	bridges []string // the VNets that it really has
	reload  reloadBehaviour
}

// FailNetworkReload makes a host's reloads fail. It keeps the bridges that it has, and reports other VNets as "error".
func (s *Server) FailNetworkReload(host string) error { return s.setReload(host, reloadFails) }

// StallNetworkReload keeps applies from reaching a host, which then reports every VNet as "pending".
func (s *Server) StallNetworkReload(host string) error { return s.setReload(host, reloadStalls) }

// MendNetworkReload lets a host's reloads work again, and reloads it if it is up.
func (s *Server) MendNetworkReload(host string) error { return s.setReload(host, reloadWorks) }

func (s *Server) setReload(name string, behaviour reloadBehaviour) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	h, err := s.findHost(name)
	if err != nil {
		return err
	}
	if h.sdn.reload = behaviour; behaviour != reloadWorks || h.Down {
		return nil
	}
	return s.reloadNetwork(h)
}

func (s *Server) reloadNetwork(h *host) error {
	if h.sdn.version = s.sdn.version; h.sdn.reload == reloadFails {
		return fail("command 'ifreload -a' failed: exit code 1")
	}
	h.sdn.bridges = s.vnetsOn(h)
	return nil
}

// zonesOn lists the running zones that include a host.
func (s *Server) zonesOn(h *host) []string {
	zones := s.sdn.running[sdnZone]
	return slices.DeleteFunc(sortedKeys(zones), func(id string) bool {
		return zones[id]["nodes"] != "" && !slices.Contains(param.Split(zones[id]["nodes"]), h.Name)
	})
}

// vnetsOn lists the running VNets that a host should have.
func (s *Server) vnetsOn(h *host) []string {
	vnets, zones := s.sdn.running[sdnVNet], s.zonesOn(h)
	return slices.DeleteFunc(sortedKeys(vnets), func(id string) bool { return !slices.Contains(zones, vnets[id][sdnZone]) })
}

// vnetInterfaces calls every VNet active, whether or not the host has its bridge.
func (c *call) vnetInterfaces() (list []object) {
	if !slices.Contains([]string{"any_bridge", "include_sdn", sdnVNet}, c.text("type")) {
		return nil
	}
	for _, id := range c.vnetsOn(c.host) {
		vnet := c.sdn.running[sdnVNet][id]
		if !c.maySeeBridge(zoneACLPath(vnet[sdnZone]) + "/" + id) {
			continue
		}
		o := object{"iface": id, "type": sdnVNet, "active": "1", "comments": nil}
		if setText(o, "comments", vnet["alias"]); c.release >= 9 {
			o["ipam"], o["vlanaware"] = bit(c.sdn.running[sdnZone][vnet[sdnZone]]["ipam"] != ""), bit(vnet.flag("vlanaware"))
		}
		list = append(list, o)
	}
	return list
}

// checkVNetTag is the refusal of the script that plugs a starting VM's NIC in.
func (j *job) checkVNetTag(nic map[string]string) error {
	if vnet := j.sdn.running[sdnVNet][nic["bridge"]]; vnet != nil && !vnet.flag("vlanaware") && nic["tag"]+nic["trunks"] != "" {
		j.log("vm vlans are not allowed on vnet %s", nic["bridge"])
		return fail("start failed: QEMU exited with code 1")
	}
	return nil
}
