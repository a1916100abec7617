package sdn

import (
	"github.com/google/uuid"

	"terraform-provider-pve/internal/pvesim/core/api"
	"terraform-provider-pve/internal/pvesim/core/param"
	"terraform-provider-pve/internal/pvesim/core/reply"
	"terraform-provider-pve/internal/pvesim/core/task"
)

// applyAPI applies the staged config, and tells how far each host has followed it.
type applyAPI struct{ SDN *State }

func (s *applyAPI) routes() []api.Route {
	allocate := api.Needs("/sdn", "SDN.Allocate")
	finish := tokenParam.With(param.Set{"release-lock": param.Bool.Since(9)})
	return []api.Route{
		api.On("PUT "+basePath, finish, allocate, s.apply),
		api.On("POST "+basePath+"/rollback", finish, allocate, s.rollBack),
		api.On("GET "+basePath+"/fabrics/all", viewParams, nil, listFabrics),
		api.On("POST "+basePath+"/lock", param.Set{"allow-pending": param.Bool}, allocate, s.lock),
		api.On("DELETE "+basePath+"/lock", tokenParam.With(param.Set{"force": param.Bool}), allocate, s.unlock),
	}
}

// NewIn9 is true of the paths that release 8 lacks.
func NewIn9(path string) bool {
	return path == basePath+"/lock" || path == basePath+"/rollback" || path == basePath+"/fabrics/all" || IsFilterPath(path)
}

// lock takes a lock that never expires.
func (s *applyAPI) lock(c *api.Call) (any, error) {
	err := s.SDN.withLock(c, "could not acquire lock for SDN config", func() error {
		if !c.Flag("allow-pending") && s.SDN.hasPendingChanges() {
			return perlError("API2/Network/SDN", 150, "configuration has pending changes")
		}
		s.SDN.lockToken = uuid.NewString()
		return nil
	})
	return s.SDN.lockToken, err
}

func (s *applyAPI) unlock(c *api.Call) (any, error) {
	release := func() error {
		s.SDN.lockToken = ""
		return nil
	}
	if c.Flag("force") {
		return nil, release()
	}
	return nil, s.SDN.withLock(c, "could not release lock", release)
}

// releaseLockIfAsked ignores the schema's default of 1, as Proxmox does.
func (s *applyAPI) releaseLockIfAsked(c *api.Call) {
	if c.Flag("release-lock") {
		s.SDN.lockToken = ""
	}
}

func (s *applyAPI) rollBack(c *api.Call) (any, error) {
	return nil, s.SDN.withLock(c, "could not rollback SDN configuration", func() error {
		s.SDN.staged = s.SDN.running.clone()
		s.releaseLockIfAsked(c)
		return nil
	})
}

// apply commits everybody's staged changes before its task has reached any host.
func (s *applyAPI) apply(c *api.Call) (any, error) {
	err := s.SDN.withLock(c, "could not commit SDN config", func() error {
		s.SDN.running = s.SDN.staged.clone()
		s.SDN.version++
		s.releaseLockIfAsked(c)
		return nil
	})
	if err != nil {
		return nil, err
	}
	return c.Fork("reloadnetworkall", "", s.reloadAllNetworks).UPID, nil
}

// reloadAllNetworks only logs a host's failure.
func (s *applyAPI) reloadAllNetworks(j *task.Job) error {
	if err := j.Work(); err != nil {
		return err
	}
	for _, h := range j.Hosts {
		j.Log("%s: reloading network config", h.Name)
		if h.Down {
			j.Log("ssh: connect to host %s port 22: No route to host", h.Address)
			continue
		}
		if s.SDN.host(h).reload == ReloadStalls {
			continue
		}
		t := j.Runner.SystemJob(h).Fork("srvreload", "networking", func(worker *task.Job) error { return s.SDN.reloadNetwork(h) })
		for !t.Done() {
			if _, err := j.Block(j.Changed, nil); err != nil {
				return err
			}
		}
		if t.Outcome() != "ok" {
			j.Log("%s", t.ExitStatus)
		}
	}
	return nil
}

// listFabrics has nothing to list, since no fabric can be made here.
func listFabrics(*api.Call) (any, error) {
	return reply.Object{"fabrics": []reply.Object{}, "nodes": []reply.Object{}}, nil
}

func (s *applyAPI) hostRoutes() []api.Route {
	return []api.Route{
		api.On("GET "+api.NodePath+"/sdn/zones", nil, nil, s.listZoneStatus),
		api.On("GET "+api.NodePath+"/sdn/zones/{zone}/content", nil, api.Needs("/sdn/zones/{zone}", "SDN.Audit"), s.listZoneContent),
	}
}

func (s *applyAPI) listZoneStatus(c *api.Call) (any, error) {
	list := []reply.Object{}
	for _, zone := range s.SDN.zonesOn(c.Host) {
		list = append(list, reply.Object{kindZone: zone, "status": s.SDN.zoneStatus(c.Host, zone)})
	}
	return list, nil
}

func (s *applyAPI) listZoneContent(c *api.Call) (any, error) {
	return s.SDN.zoneContent(c.Host, c.Text(kindZone)), nil
}
