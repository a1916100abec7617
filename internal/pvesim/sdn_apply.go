package pvesim

import (
	"github.com/google/uuid"

	"terraform-provider-pve/internal/pvesim/param"
)

func sdnApplyRoutes() []route {
	allocate := needs("/sdn", "SDN.Allocate")
	finish := sdnToken.With(param.Set{"release-lock": param.Bool.Since(9)})
	return []route{
		{"PUT " + sdnPath, finish, allocate, applySDN},
		{"POST " + sdnPath + "/rollback", finish, allocate, rollBackSDN},
		{"GET " + sdnPath + "/fabrics/all", sdnViews, nil, listSDNFabrics},
		{"POST " + sdnPath + "/lock", param.Set{"allow-pending": param.Bool}, allocate, lockSDN},
		{"DELETE " + sdnPath + "/lock", sdnToken.With(param.Set{"force": param.Bool}), allocate, unlockSDN},
	}
}

// needsSDNLock is true of the paths that came with release 9's lock.
func needsSDNLock(path string) bool {
	return path == sdnPath+"/lock" || path == sdnPath+"/rollback" || path == sdnPath+"/fabrics/all"
}

// lockSDN takes a lock that never expires.
func lockSDN(c *call) (any, error) {
	err := c.lockedSDN("could not acquire lock for SDN config", func() error {
		if !c.flag("allow-pending") && c.sdn.hasPendingChanges() {
			return sdnDied("API2/Network/SDN", 150, "configuration has pending changes")
		}
		c.sdn.lockToken = uuid.NewString()
		return nil
	})
	return c.sdn.lockToken, err
}

func unlockSDN(c *call) (any, error) {
	release := func() error {
		c.sdn.lockToken = ""
		return nil
	}
	if c.flag("force") {
		return nil, release()
	}
	return nil, c.lockedSDN("could not release lock", release)
}

// releaseSDNLockIfAsked ignores the schema's default of 1, as Proxmox does.
func (c *call) releaseSDNLockIfAsked() {
	if c.flag("release-lock") {
		c.sdn.lockToken = ""
	}
}

func rollBackSDN(c *call) (any, error) {
	return nil, c.lockedSDN("could not rollback SDN configuration", func() error {
		c.sdn.staged = c.sdn.running.clone()
		c.releaseSDNLockIfAsked()
		return nil
	})
}

// applySDN commits everybody's staged changes before its task has reached any host.
func applySDN(c *call) (any, error) {
	err := c.lockedSDN("could not commit SDN config", func() error {
		c.sdn.running = c.sdn.staged.clone()
		c.sdn.version++
		c.releaseSDNLockIfAsked()
		return nil
	})
	if err != nil {
		return nil, err
	}
	return c.fork("reloadnetworkall", "", reloadAllNetworks).upid, nil
}

// reloadAllNetworks only logs a host's failure.
func reloadAllNetworks(j *job) error {
	if err := j.work(); err != nil {
		return err
	}
	for _, h := range j.hosts {
		j.log("%s: reloading network config", h.Name)
		if h.Down {
			j.log("ssh: connect to host %s port 22: No route to host", h.Address)
			continue
		}
		if h.sdn.reload == reloadStalls {
			continue
		}
		t := j.systemJob(h).fork("srvreload", "networking", func(worker *job) error { return worker.reloadNetwork(h) })
		for !t.done() {
			if _, err := j.block(j.changed, nil); err != nil {
				return err
			}
		}
		if t.outcome() != "ok" {
			j.log("%s", t.exitStatus)
		}
	}
	return nil
}
