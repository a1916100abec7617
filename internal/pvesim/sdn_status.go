package pvesim

import "fmt"

func sdnHostRoutes() []route {
	return []route{
		{"GET " + nodePath + "/sdn/zones", nil, nil, listZoneStatus},
		{"GET " + nodePath + "/sdn/zones/{zone}/content", nil, needs("/sdn/zones/{zone}", "SDN.Audit"), listZoneContent},
	}
}

func listZoneStatus(c *call) (any, error) {
	list := []object{}
	for _, zone := range c.zonesOn(c.host) {
		list = append(list, object{sdnZone: zone, "status": c.zoneStatus(c.host, zone)})
	}
	return list, nil
}

func listZoneContent(c *call) (any, error) { return c.zoneContent(c.host, c.text(sdnZone)), nil }

func (s *Server) zoneStatus(h *host, zone string) string {
	if h.sdn.version < s.sdn.version {
		return "pending"
	}
	for _, vnet := range s.zoneContent(h, zone) {
		if vnet["status"] == "error" {
			return "error"
		}
	}
	return "available"
}

// zoneContent is empty for a zone that is not running, or not on the host.
func (s *Server) zoneContent(h *host, zone string) []object {
	list := []object{}
	for _, id := range s.vnetsOn(h) {
		if s.sdn.running[sdnVNet][id][sdnZone] != zone {
			continue
		}
		o := object{sdnVNet: id, "status": "available", "statusmsg": nil}
		switch uplink := s.sdn.running[sdnZone][zone]["bridge"]; {
		case h.sdn.version == 0:
			o["status"], o["statusmsg"] = "pending", "local sdn network configuration is not yet generated, please reload"
		case h.sdn.version < s.sdn.version:
			o["status"], o["statusmsg"] = "pending", "local sdn network configuration is too old, please reload"
		case uplink != "" && !h.hasBridge(uplink):
			o["status"], o["statusmsg"] = "error", "missing "+uplink
		case !h.hasBridge(id):
			o["status"], o["statusmsg"] = "error", "vnet is not generated. Please check the 'reload network' task log."
		}
		list = append(list, o)
	}
	return list
}

// zoneResources lists each host's zones, with the one that stands for its plain bridges.
func (c *call) zoneResources() (list []object) {
	for _, h := range c.hosts {
		for _, zone := range append([]string{localZone}, c.zonesOn(h)...) {
			if !c.may(zoneACLPath(zone), "SDN.Audit") {
				continue
			}
			o := object{"id": fmt.Sprintf("sdn/%s/%s", h.Name, zone), "type": "sdn", "sdn": zone}
			if c.release >= 9 {
				o = object{"id": fmt.Sprintf("network/%s/zone/%s", h.Name, zone), "type": "network", "network": zone, "network-type": sdnZone}
				setText(o, "zone-type", c.sdn.running[sdnZone][zone]["type"])
			}
			if o["node"], o["status"] = h.Name, "ok"; zone != localZone {
				o["status"] = c.zoneStatus(h, zone)
			}
			list = append(list, o)
		}
	}
	return list
}
