package cephsim

import (
	"fmt"
	"net"
)

// quorum lists the ranks of the monitors that are up.
func (c *Cluster) quorum() (ranks []int) {
	for rank, m := range c.monitors {
		if !c.hosts.Down(m.Name) {
			ranks = append(ranks, rank)
		}
	}
	return ranks
}

func (c *Cluster) showFSID(a arguments) Result { return a.show(object{"fsid": c.fsid}, c.fsid) }

func (c *Cluster) health() object {
	status, checks := "HEALTH_OK", object{}
	if down := len(c.monitors) - len(c.quorum()); down > 0 {
		status = "HEALTH_WARN"
		checks["MON_DOWN"] = object{"severity": status, "muted": false, "summary": object{
			"count": down, "message": fmt.Sprintf("%d/%d mons down", down, len(c.monitors)),
		}}
	}
	return object{"status": status, "checks": checks, "mutes": []string{}}
}

func (c *Cluster) showHealth(a arguments) Result {
	health := c.health()
	return a.show(health, fmt.Sprint(health["status"]))
}

func (c *Cluster) showStatus(a arguments) Result {
	var members []string
	for _, rank := range c.quorum() {
		members = append(members, c.monitors[rank].Name)
	}
	return a.show(object{
		"fsid": c.fsid, "health": c.health(), "quorum": c.quorum(), "quorum_names": members,
		"monmap": object{"epoch": len(c.monitors), "num_mons": len(c.monitors)},
	})
}

func (c *Cluster) dumpMonitors(a arguments) Result {
	epoch, created := len(c.monitors), c.created.UTC().Format("2006-01-02T15:04:05.000000Z")
	plain := []string{fmt.Sprintf("epoch %d", epoch), "fsid " + c.fsid, "last_changed " + created, "created " + created}
	var mons []object
	for rank, m := range c.monitors {
		v2, v1 := net.JoinHostPort(m.IP, "3300"), net.JoinHostPort(m.IP, "6789")
		plain = append(plain, fmt.Sprintf("%d: [v2:%s/0,v1:%s/0] mon.%s", rank, v2, v1, m.Name))
		mons = append(mons, object{
			"rank": rank, "name": m.Name, "addr": v1 + "/0", "public_addr": v1 + "/0", "priority": 0, "weight": 0,
			"public_addrs": object{"addrvec": []object{{"type": "v2", "addr": v2, "nonce": 0}, {"type": "v1", "addr": v1, "nonce": 0}}},
		})
	}
	result := a.show(object{"epoch": epoch, "fsid": c.fsid, "created": created, "modified": created, "mons": mons, "quorum": c.quorum()}, plain...)
	result.Stderr = fmt.Sprintf("dumped monmap epoch %d\n", epoch)
	return result
}
