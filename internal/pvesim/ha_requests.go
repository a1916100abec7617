package pvesim

import (
	"fmt"
	"strconv"
	"time"

	"terraform-provider-pve/internal/pvesim/param"
)

// haCommand is a request that waits for the manager.
type haCommand struct {
	verb, sid string // stop, migrate or relocate; or disarm or arm, which have no sid
	target    string
	mode      string // of a disarm
	timeout   int    // of a stop, in seconds; 0 does not ask the guest
	queued    time.Time
}

func (s *Server) queueHA(command haCommand) {
	command.queued = time.Now()
	s.ha.commands = append(s.ha.commands, command)
}

func haMotionRoutes() []route {
	node := param.Set{"node": param.Node.Required()}
	return []route{
		{"POST " + haResourcePath + "/migrate", node, haWrite, withSID(movingHAResource("migrate"))},
		{"POST " + haResourcePath + "/relocate", node, haWrite, withSID(movingHAResource("relocate"))},
	}
}

func movingHAResource(verb string) func(*call, string) (any, error) {
	return func(c *call, sid string) (any, error) {
		node := c.text("node")
		if err := c.requestMove(verb, sid, node); err != nil || c.release < 9 {
			return nil, err
		}
		o := object{"sid": sid, "requested-node": node}
		if companions := c.ha.companions(sid); len(companions) > 0 {
			o["comigrated-resources"] = companions
		}
		if blocking := c.ha.describeBlockers(sid, node); blocking != nil {
			o["blocking-resources"] = blocking
		}
		return o, nil
	}
}

// requestMove queues even a move that the manager is going to refuse.
func (s *Server) requestMove(verb, sid, node string) error {
	if !s.ha.manages(sid) {
		return fail("resource '%s' is not HA managed", sid)
	}
	err := s.ha.checkUsable(sid, "")
	if err == nil {
		s.queueHA(haCommand{verb: verb, sid: sid, target: node})
	}
	return err
}

// companions move with a resource.
func (ha *haState) companions(sid string) (sids []string) {
	for _, other := range ha.policy().Together(sid) {
		if ha.services[other] != nil {
			sids = append(sids, other)
		}
	}
	return sids
}

// blockers keep a resource off a node, also while they are stopped.
func (ha *haState) blockers(sid, node string) (sids []string) {
	for _, other := range ha.policy().Apart(sid) {
		if service := ha.services[other]; service != nil && ha.online(node) && service.node == node && service.target == "" {
			sids = append(sids, other)
		}
	}
	return sids
}

func (ha *haState) describeBlockers(sid, node string) (list []object) {
	for _, other := range ha.blockers(sid, node) {
		list = append(list, object{"sid": other, "cause": resourceAffinity})
	}
	return list
}

// haCommandFailed is a task's view of ha-manager's refusal: the cause is only in the log.
func (j *job) haCommandFailed(cause error, code int, arguments string) error {
	j.log("%v", cause)
	return fail("command 'ha-manager %s' failed: exit code %d", arguments, code)
}

// forkStart starts a VM as the API does: itself, or by a request to the HA manager.
func (j *job) forkStart(id int, skipLock bool) *task {
	sid := vmSID(id)
	if !j.ha.manages(sid) {
		return j.fork("qmstart", strconv.Itoa(id), starting(id, skipLock))
	}
	return j.fork("hastart", strconv.Itoa(id), func(j *job) error {
		j.log("Requesting HA start for VM %d", id)
		if err := j.work(); err != nil {
			return err
		}
		err := j.ha.checkUsable(sid, "started")
		if j.ha.resources[sid] == nil {
			err = fail("update resources config failed: no such resource '%s'", sid)
		}
		if err != nil {
			return j.haCommandFailed(err, 255, "set "+sid+" --state started")
		}
		j.ha.resources[sid]["state"] = "started"
		return nil
	})
}

// requestHAStop leaves the resource's state as it is. The manager rewrites it when it takes the request.
func (c *call) requestHAStop(timeout int) (any, error) {
	return c.vmTask("hastop", func(j *job) error {
		j.log("Requesting HA stop for VM %d", c.vmid())
		err := j.work()
		if err == nil {
			j.queueHA(haCommand{verb: "stop", sid: vmSID(c.vmid()), timeout: timeout})
		}
		return err
	})
}

func (c *call) requestHAMigration(sid, node string) (any, error) {
	return c.vmTask("hamigrate", func(j *job) error {
		j.log("Requesting HA migration for VM %d to node %s", c.vmid(), node)
		if err := j.work(); err != nil {
			return err
		}
		arguments := "migrate " + sid + " " + node
		if err := j.requestMove("migrate", sid, node); err != nil {
			return j.haCommandFailed(err, 255, arguments)
		}
		blockers := j.ha.blockers(sid, node)
		if len(blockers) == 0 {
			return nil
		}
		cause := fmt.Sprintf("cannot migrate resource '%s' to node '%s':\n", sid, node)
		for _, other := range blockers {
			cause += fmt.Sprintf("\n- resource '%s' on target node '%s' in negative affinity with resource '%s'", other, node, sid)
		}
		return j.haCommandFailed(failure(cause), 2, arguments)
	})
}
