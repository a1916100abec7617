package pvesim

import (
	"maps"
	"slices"
	"strings"
	"time"

	"terraform-provider-pve/internal/pvesim/param"
)

// The jobs are kept and checked, but no data is copied between their runs.

const schedulerRound = time.Minute

var (
	replicationID      = param.Match(`[1-9][0-9]{2,8}-\d{1,9}`)
	replicationOptions = param.Set{
		"target": param.Node.Required(), "source": param.Node, "schedule": param.String.MaxLength(128), "rate": param.Number.Min(1),
		"comment": param.String.MaxLength(4096), "disable": param.Bool, "remove_job": param.Enum("local", "full"),
	}
)

func replicationRoutes() []route {
	const jobs = "/cluster/replication"
	replicate := func(c *call) error {
		if c.release < 9 {
			return c.require("/storage", "Datastore.Allocate")
		}
		return c.require(vmACLPath(replicatedGuest(c.text("id"))), "VM.Replicate")
	}
	return []route{
		{"GET " + jobs, nil, nil, func(c *call) (any, error) { return c.listReplication(false), nil }},
		{"POST " + jobs, replicationOptions.With(param.Set{
			"id": replicationID.Required(), "type": param.Enum("local").Required(),
		}), replicate, createReplication},
		{"DELETE " + jobs + "/{id}", param.Set{"force": param.Bool, "keep": param.Bool}, replicate, deleteReplication},
		{"GET " + nodePath + "/replication", param.Set{"guest": param.VMID}, nil, func(c *call) (any, error) { return c.listReplication(true), nil }},
	}
}

func replicatedGuest(jobID string) int {
	guest, _, _ := strings.Cut(jobID, "-")
	return atoi(guest)
}

func (s *Server) replicationOf(vmid int) []string {
	return slices.DeleteFunc(sortedKeys(s.replication), func(id string) bool { return replicatedGuest(id) != vmid })
}

func (s *Server) replicatesTo(vmid int, target string) bool {
	return slices.ContainsFunc(s.replicationOf(vmid), func(id string) bool { return s.replication[id]["target"] == target })
}

func (c *call) listReplication(ofHost bool) []object {
	list := []object{}
	for _, id := range sortedKeys(c.replication) {
		guest := replicatedGuest(id)
		if !c.may(vmACLPath(guest), "VM.Audit") || (ofHost && c.localVM(guest) == nil) || (c.has("guest") && c.number("guest") != guest) {
			continue
		}
		o := object{"id": id, "type": "local", "guest": guest, "jobnum": atoi(id[strings.Index(id, "-")+1:])}
		c.replication[id].addTo(o, replicationOptions)
		if ofHost {
			maps.Copy(o, object{"vmtype": "qemu", "last_sync": 0, "last_try": 0, "fail_count": 0, "next_sync": time.Now().Add(schedulerRound).Unix()})
		}
		list = append(list, o)
	}
	return list
}

func createReplication(c *call) (any, error) {
	id, target := c.text("id"), c.text("target")
	v := c.vms[replicatedGuest(id)]
	switch {
	case v == nil:
		return nil, fail("Guest '%d' does not exist.", replicatedGuest(id))
	case c.hostNamed(target) == nil:
		return nil, fail("Target '%s' does not exist.", target)
	case c.has("source") && c.text("source") != v.host.Name:
		return nil, fail("Source '%s' does not match current node of guest '%d' (%s)", c.text("source"), v.id, v.host.Name)
	case target == v.host.Name:
		return nil, fail("Source and target must not be identical")
	}
	switch err := c.checkReplicable(v); {
	case err != nil:
		return nil, err
	case c.replication[id] != nil:
		return nil, fail("replication job '%s' already exists", id)
	case c.replicatesTo(v.id, target):
		return nil, fail("replication job for guest '%d' to target 'local/%s' already exists", v.id, target)
	}
	c.replication[id] = c.given(replicationOptions)
	c.replication[id]["source"] = v.host.Name
	return nil, nil
}

// checkReplicable wants ZFS under every local disk of the VM's own, and one such disk at least.
func (s *Server) checkReplicable(v *vm) error {
	err := fail("No replicatable volumes found")
	for _, d := range v.config.volumes() {
		switch ref, own := s.owned(v, d); {
		case !own || !d.isDisk() || ref.shared() || d.values["replicate"] == "0":
		case ref.kind != "zfspool":
			return fail("missing replicate feature on volume '%s'", d.file())
		default:
			err = nil
		}
	}
	return err
}

func (s *Server) checkReplicatedDrives(vmid int, values config) error {
	for _, d := range values.disks() {
		id, _, _ := strings.Cut(d.file(), ":")
		switch st := s.storages[id]; {
		case d.values["replicate"] == "0" || len(s.replicationOf(vmid)) == 0:
		case !d.managed():
			return fail("cannot add non-managed/pass-through volume to a replicated VM")
		case st != nil && st.kind != "zfspool" && !st.shared():
			return fail("cannot add non-replicatable volume to a replicated VM")
		}
	}
	return nil
}

// deleteReplication only marks the job, unless forced. It keeps its guest from being destroyed until the scheduler has run.
func deleteReplication(c *call) (any, error) {
	id := c.text("id")
	switch entry := c.replication[id]; {
	case c.flag("force") && c.flag("keep"):
		return nil, badParam("keep", "conflicts with parameter 'force'")
	case c.flag("force"):
		delete(c.replication, id)
	case entry == nil:
		return nil, fail("no such job '%s'", id)
	default:
		if entry["remove_job"] = "full"; c.flag("keep") {
			entry["remove_job"] = "local"
		}
		c.later(c.scaled(schedulerRound), func() {
			if c.replication[id]["remove_job"] != "" {
				delete(c.replication, id)
			}
		})
	}
	return nil, nil
}

// reverseReplication points the job for a guest's new host at its old one.
func (s *Server) reverseReplication(vmid int, from, to string) {
	for _, id := range s.replicationOf(vmid) {
		if entry := s.replication[id]; entry["target"] == to {
			entry["target"] = from
		}
		s.replication[id]["source"] = to
	}
}
