// Package cephsim is a Ceph cluster in memory, reached through emulations of the ceph and rbd
// programs. Exit codes and messages follow Ceph 16; JSON replies hold a subset of its keys.
package cephsim

import (
	"encoding/json"
	"fmt"
	"maps"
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

// Result is what a program left behind.
type Result struct {
	Stdout, Stderr string
	Exit           int
}

// Monitor is one member of the monitor map.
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

// Initialized reports whether "rbd pool init" has run on a pool.
func (c *Cluster) Initialized(pool string) bool {
	return c.pools[pool] != nil && c.pools[pool].initialized
}

// object is a JSON object of a reply.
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
