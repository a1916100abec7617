// Package cephsim is a Ceph cluster in memory, reached through emulations of the ceph and rbd
// programs. Exit codes and messages follow Ceph 16; JSON replies hold a subset of its keys.
package cephsim

import (
	"encoding/json"
	"fmt"
	"maps"
	"net"
	"slices"
	"time"
)

// Exit codes, which are errno values.
const (
	eperm  = 1
	enoent = 2
	ebusy  = 16
	eexist = 17
	einval = 22
)

var errnoNames = map[int]string{eperm: "EPERM", enoent: "ENOENT", einval: "EINVAL"}

type Result struct {
	Stdout, Stderr string
	Exit           int
}

type Monitor struct{ Name, IP string }

// Hosts is what the cluster needs to know of the hosts that it runs on.
type Hosts struct {
	Down func(monitor string) bool
	// Disks names the images that Proxmox keeps in a pool.
	Disks func(pool string) []string
}

// Cluster is not safe for concurrent use.
type Cluster struct {
	hosts      Hosts
	fsid       string
	created    time.Time
	monitors   []Monitor
	entities   map[string]*entity
	configKeys map[string]string
	pools      map[string]*pool
	lastPoolID int
}

// New makes a cluster with an administrator, the manager's pool and the named RBD pools.
func New(fsid string, monitors []Monitor, pools []string, hosts Hosts) *Cluster {
	c := &Cluster{
		hosts: hosts, fsid: fsid, created: time.Now(), monitors: monitors,
		entities: map[string]*entity{}, configKeys: map[string]string{}, pools: map[string]*pool{},
	}
	c.addEntity("client.admin", map[string]string{"mds": "allow *", "mgr": "allow *", "mon": "allow *", "osd": "allow *"})
	c.addEntity("client.bootstrap-osd", map[string]string{"mon": "allow profile bootstrap-osd"})
	c.addEntity("client.crash", map[string]string{"mgr": "profile crash", "mon": "profile crash"})
	c.addPool(".mgr", 1).applications["mgr"] = map[string]string{}
	for _, name := range pools {
		c.addPool(name, 128).applications["rbd"] = map[string]string{}
	}
	return c
}

// Run runs ceph or rbd as the administrator.
func (c *Cluster) Run(program string, args ...string) Result {
	hasQuorum := 2*len(c.quorum()) > len(c.monitors)
	switch {
	case program == "ceph" && hasQuorum:
		return c.ceph(args)
	case program == "ceph":
		return Result{Exit: 1, Stderr: "[errno 110] RADOS timed out (error connecting to the cluster)\n"}
	case program == "rbd" && hasQuorum:
		return c.rbd(args)
	case program == "rbd":
		return Result{Exit: 110, Stderr: "rbd: couldn't connect to the cluster!\n"}
	}
	return Result{Exit: 127, Stderr: program + ": command not found\n"}
}

func (c *Cluster) Initialized(pool string) bool {
	return c.pools[pool] != nil && c.pools[pool].initialized
}

type object = map[string]any

func encode(value any, pretty bool) string {
	text, err := json.Marshal(value)
	if pretty {
		text, err = json.MarshalIndent(value, "", "    ")
	}
	if err != nil {
		panic(fmt.Sprintf("a reply holds more than text, numbers, lists and maps: %v", err))
	}
	return string(text)
}

// names is never nil, so that it encodes as a list.
func names[V any](m map[string]V) []string {
	return append([]string{}, slices.Sorted(maps.Keys(m))...)
}

func lines(items []string) (text string) {
	for _, item := range items {
		text += item + "\n"
	}
	return text
}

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
