package pvesim

import (
	"cmp"
	"fmt"
	"time"
)

func haStatusRoutes() []route {
	return []route{
		{"GET " + haPath + "/status/current", nil, haRead, haStatus},
		{"GET " + haPath + "/status/manager_status", nil, haRead, haManagerStatus},
	}
}

const haDead = "old timestamp - dead?"

func haStatus(c *call) (any, error) {
	quorum := object{"id": "quorum", "type": "quorum", "node": c.host.Name, "status": "OK", "quorate": bit(c.quorate())}
	state, fencing, armed := "active", "armed (CRM watchdog active)", "armed"
	if !c.quorate() {
		quorum["status"], state = fmt.Sprintf("No quorum on node '%s'!", c.host.Name), haDead
	}
	list := []object{quorum}
	if master := c.ha.master; master != nil {
		list = append(list, object{
			"id": "master", "type": "master", "node": master.Name, "timestamp": c.ha.stamp.Unix(),
			"status": fmt.Sprintf("%s (%s, %s)", master.Name, state, c.ha.stamp.Format(time.ANSIC)),
		})
	}
	if c.ha.master == nil || !c.quorate() {
		fencing, armed = "standby (CRM watchdog standby)", "standby"
	}
	if c.ha.disarmed != "" {
		fencing, armed = "disarmed, resource mode: "+c.ha.disarmed+" (CRM watchdog released)", "disarmed"
	}
	if c.release >= 9 {
		o := object{"id": "fencing", "type": "fencing", "node": cmp.Or(c.ha.master, c.host).Name, "status": fencing, "armed-state": armed}
		setText(o, "resource_mode", c.ha.disarmed)
		list = append(list, o)
	}
	for _, node := range sortedKeys(c.ha.nodes) {
		list = append(list, c.localManagerStatus(node))
	}
	for _, sid := range sortedSet(append(sortedKeys(c.ha.services), sortedKeys(c.ha.resources)...)) {
		list = append(list, c.serviceStatus(sid))
	}
	return list, nil
}

func (s *Server) localManagerStatus(node string) object {
	state, watchdog, stamp := "idle", "standby", s.ha.nodes[node].stamp
	for _, service := range s.ha.services {
		if service.node == node && service.active() {
			state = "wait_for_agent_lock"
		}
	}
	if s.hostNamed(node).Down {
		state = haDead
	} else if s.localManagerActive(node) {
		state, watchdog = "active", "active"
	}
	if s.release >= 9 {
		state += ", watchdog " + watchdog
	}
	return object{
		"id": "lrm:" + node, "type": "lrm", "node": node, "timestamp": stamp.Unix(),
		"status": fmt.Sprintf("%s (%s, %s)", node, state, stamp.Format(time.ANSIC)),
	}
}

func (s *Server) serviceStatus(sid string) object {
	o, node := object{"id": "service:" + sid, "type": "service", "sid": sid}, ""
	service, wanted := s.ha.services[sid], s.ha.wanted(sid)
	if service != nil {
		node, o["crm_state"] = service.node, service.state
	} else if v := s.guestOf(sid); v != nil {
		node = v.host.Name
	}
	setText(o, "node", node)
	setText(o, "request_state", wanted["state"])
	o["state"] = service.describe(wanted["state"])
	o["status"] = fmt.Sprintf("%s (%s, %s)", sid, cmp.Or(node, "---"), o["state"])
	if delete(wanted, "state"); s.release < 9 {
		delete(wanted, "failback")
	}
	return wanted.addTo(o, haResourceOptions)
}

// describe is the state for people, of a service that may not be tracked yet.
func (service *haService) describe(wanted string) string {
	switch {
	case wanted == "":
		return "deleting"
	case wanted == "ignored":
		return wanted
	case service == nil:
		return "queued"
	case service.state == "stopped" && wanted == "started", service.state == "started" && !service.running:
		return "starting"
	case service.state == "stopped":
		return wanted
	case service.state == "started" && wanted != "started":
		return "stopping"
	case service.state == "error" && wanted == "disabled":
		return "clearing error flag"
	}
	return service.state
}

func (ha *haState) nodeState(node string) string {
	switch {
	case ha.nodes[node] == nil:
		return ""
	case ha.online(node):
		return "online"
	}
	return "unknown"
}

func haManagerStatus(c *call) (any, error) {
	nodes, locals, services := object{}, object{}, object{}
	manager := object{"node_status": nodes}
	o := object{"manager_status": manager, "quorum": object{"node": c.host.Name, "quorate": fmt.Sprint(bit(c.quorate()))}}
	if c.ha.master == nil {
		return o, nil
	}
	for name, node := range c.ha.nodes {
		local := object{"mode": "active", "state": "wait_for_agent_lock", "timestamp": node.stamp.Unix(), "results": object{}}
		if c.localManagerActive(name) {
			local["state"] = "active"
		}
		nodes[name], locals[name] = c.ha.nodeState(name), local
	}
	for sid, service := range c.ha.services {
		entry := object{"state": service.state, "node": service.node, "uid": service.uid}
		setText(entry, "target", service.target)
		if service.running {
			entry["running"] = 1
		}
		if service.failedNodes != nil {
			entry["failed_nodes"] = service.failedNodes
		}
		services[sid] = entry
	}
	manager["master_node"], manager["timestamp"], manager["service_status"], o["lrm_status"] = c.ha.master.Name, c.ha.stamp.Unix(), services, locals
	return o, nil
}

// addHAState completes a guest in /cluster/resources. Until the manager tracks it, the state is the
// configured one, which may be null.
func (ha *haState) addHAState(o object, sid string) {
	if service := ha.services[sid]; service != nil {
		o["hastate"] = service.state
	} else if resource := ha.resources[sid]; resource != nil {
		o["hastate"] = textOrNull(resource["state"])
	}
}

// guestHAStatus is "ha" in a guest's status/current.
func (s *Server) guestHAStatus(sid string) object {
	if !s.ha.manages(sid) {
		return object{"managed": 0}
	}
	o := object{"managed": 1, "state": textOrNull(cmp.Or(s.ha.services[sid], &haService{}).state)}
	if s.release < 9 {
		o["group"] = textOrNull(s.ha.resources[sid]["group"])
	}
	return o
}

func textOrNull(text string) any {
	if text == "" {
		return nil
	}
	return text
}
