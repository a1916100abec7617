package ha

import (
	"cmp"
	"fmt"
	"time"

	"terraform-provider-pve/internal/pvesim/core/api"
	"terraform-provider-pve/internal/pvesim/core/param"
	"terraform-provider-pve/internal/pvesim/core/reply"
)

type statusAPI struct{ *Manager }

func (s *statusAPI) routes() []api.Route {
	queueing := func(verb string) api.Handler {
		return func(c *api.Call) (any, error) {
			s.HA.queue(request{verb: verb, mode: c.Text("resource-mode")})
			return nil, nil
		}
	}
	return []api.Route{
		api.On("GET "+basePath+"/status/current", nil, mayRead, s.current),
		api.On("GET "+basePath+"/status/manager_status", nil, mayRead, s.managerStatus),
		api.On("POST "+disarmPath, param.Set{"resource-mode": param.Enum("freeze", "ignore").Required()}, mayWrite, queueing("disarm")),
		api.On("POST "+armPath, nil, mayWrite, queueing("arm")),
	}
}

const deadStatus = "old timestamp - dead?"

func (s *statusAPI) current(c *api.Call) (any, error) {
	quorum := reply.Object{"id": "quorum", "type": "quorum", "node": c.Host.Name, "status": "OK", "quorate": reply.Bit(c.Quorate())}
	state, fencing, armed := "active", "armed (CRM watchdog active)", "armed"
	if !c.Quorate() {
		quorum["status"], state = fmt.Sprintf("No quorum on node '%s'!", c.Host.Name), deadStatus
	}
	list := []reply.Object{quorum}
	if master := s.HA.master; master != nil {
		list = append(list, reply.Object{
			"id": "master", "type": "master", "node": master.Name, "timestamp": s.HA.stamp.Unix(),
			"status": fmt.Sprintf("%s (%s, %s)", master.Name, state, s.HA.stamp.Format(time.ANSIC)),
		})
	}
	if s.HA.master == nil || !c.Quorate() {
		fencing, armed = "standby (CRM watchdog standby)", "standby"
	}
	if s.HA.disarmed != "" {
		fencing, armed = "disarmed, resource mode: "+s.HA.disarmed+" (CRM watchdog released)", "disarmed"
	}
	if c.Release >= 9 {
		o := reply.Object{"id": "fencing", "type": "fencing", "node": cmp.Or(s.HA.master, c.Host).Name, "status": fencing, "armed-state": armed}
		reply.SetText(o, "resource_mode", s.HA.disarmed)
		list = append(list, o)
	}
	for _, node := range param.SortedKeys(s.HA.nodes) {
		list = append(list, s.localManagerStatus(node))
	}
	for _, sid := range param.SortedSet(append(param.SortedKeys(s.HA.services), param.SortedKeys(s.HA.resources)...)) {
		list = append(list, s.serviceStatus(sid))
	}
	return list, nil
}

func (s *statusAPI) localManagerStatus(node string) reply.Object {
	state, watchdog, stamp := "idle", "standby", s.HA.nodes[node].stamp
	for _, service := range s.HA.services {
		if service.node == node && service.active() {
			state = "wait_for_agent_lock"
		}
	}
	if s.Cluster.HostNamed(node).Down {
		state = deadStatus
	} else if s.localManagerActive(node) {
		state, watchdog = "active", "active"
	}
	if s.Cluster.Release >= 9 {
		state += ", watchdog " + watchdog
	}
	return reply.Object{
		"id": "lrm:" + node, "type": "lrm", "node": node, "timestamp": stamp.Unix(),
		"status": fmt.Sprintf("%s (%s, %s)", node, state, stamp.Format(time.ANSIC)),
	}
}

func (s *statusAPI) serviceStatus(sid string) reply.Object {
	o, node := reply.Object{"id": "service:" + sid, "type": "service", "sid": sid}, ""
	service, wanted := s.HA.services[sid], s.HA.withDefaults(sid)
	if service != nil {
		node, o["crm_state"] = service.node, service.state
	} else if v := s.VMs.BySID(sid); v != nil {
		node = v.Host.Name
	}
	reply.SetText(o, "node", node)
	reply.SetText(o, "request_state", wanted["state"])
	o["state"] = service.describe(wanted["state"])
	o["status"] = fmt.Sprintf("%s (%s, %s)", sid, cmp.Or(node, "---"), o["state"])
	if delete(wanted, "state"); s.Cluster.Release < 9 {
		delete(wanted, "failback")
	}
	return wanted.AddTo(o, resourceOptions)
}

// describe is the state for people, of a service that may not be tracked yet.
func (service *serviceState) describe(wanted string) string {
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

func (s *statusAPI) managerStatus(c *api.Call) (any, error) {
	nodes, locals, services := reply.Object{}, reply.Object{}, reply.Object{}
	manager := reply.Object{"node_status": nodes}
	o := reply.Object{"manager_status": manager, "quorum": reply.Object{"node": c.Host.Name, "quorate": fmt.Sprint(reply.Bit(c.Quorate()))}}
	if s.HA.master == nil {
		return o, nil
	}
	for name, node := range s.HA.nodes {
		local := reply.Object{"mode": "active", "state": "wait_for_agent_lock", "timestamp": node.stamp.Unix(), "results": reply.Object{}}
		if s.localManagerActive(name) {
			local["state"] = "active"
		}
		nodes[name], locals[name] = s.HA.NodeState(name), local
	}
	for sid, service := range s.HA.services {
		entry := reply.Object{"state": service.state, "node": service.node, "uid": service.uid}
		reply.SetText(entry, "target", service.target)
		if service.running {
			entry["running"] = 1
		}
		reply.SetList(entry, "failed_nodes", service.failedNodes)
		services[sid] = entry
	}
	manager["master_node"], manager["timestamp"], manager["service_status"], o["lrm_status"] = s.HA.master.Name, s.HA.stamp.Unix(), services, locals
	return o, nil
}
