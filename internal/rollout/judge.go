package rollout

import (
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"terraform-provider-pve/internal/problem"
)

// errUnsafe is in every refusal to take a node down for the sake of the rest of its cluster.
var errUnsafe = errors.New("the cluster cannot spare the node")

func unsafe(attribute, summary, format string, args ...any) error {
	p := problem.At(attribute, summary, format, args...)
	p.Cause = errUnsafe
	return p
}

// judge decides on the cluster's real health, so that a failed or interrupted roll takes no second
// node down.
func (g *Gate) judge(t *ticket) (bool, error) {
	if !g.seen.at.After(g.lastChange) {
		return false, nil
	}
	if t.down = g.isDown(t); t.down {
		return true, nil
	}
	if g.failed != "" && t.returns {
		return false, unsafe("", "The roll stopped at "+g.failed, "%s was left running. Mend what the error of %s names and apply again: the roll resumes there.", t.name(), g.failed)
	}
	blockers, successor := g.blockers(t), g.missingSuccessor(t)
	if len(blockers) == 0 && successor == "" {
		return true, nil
	}
	hopeful := func(p Peer) bool {
		return g.inHand(p.Name) && (p.Off || p.Resume != nil || !slices.ContainsFunc(blockers, hasRoll)) || g.starting[p.Name] || time.Now().Before(g.booting[p.Name]) || time.Now().Before(p.Until)
	}
	if len(g.active) > 0 || len(g.starting) > 0 || slices.ContainsFunc(blockers, hopeful) || time.Since(g.lastChange) < quiet {
		return false, nil
	}
	if len(blockers) == 0 {
		// One waiter gives up its slot, and the rest give the create a moment to get it.
		g.lastChange = time.Now()
		return false, unsafe("", t.name()+" waits for the replacement of "+successor,
			"Terraform has not begun to create it, so %s was left running. Apply again to go on.\n\n"+
				"If this apply also creates or changes something that the nodes depend on, Terraform holds that back until all of them are destroyed: "+
				"apply it first, with -target. If %s is no longer wanted, run: kubectl -n kube-system delete lease %s", t.name(), successor, vacancyPrefix+successor)
	}
	lines := make([]string, len(blockers))
	for i, p := range blockers {
		lines[i] = "  - " + p.Name + ": " + p.Trouble
	}
	return false, unsafe("", t.name()+" cannot go down while "+blockers[0].Name+" is",
		"It was left running, because of:\n%s\n\nBring those back, or replace or remove them, and apply again.", strings.Join(lines, "\n"))
}

func hasRoll(p Peer) bool { return p.Resume != nil }

// isDown lets a node in that is down already: nothing more is lost, and it may be the cure. One
// whose VM runs may be down only in name, and does not get past a roll that has failed elsewhere.
func (g *Gate) isDown(t *ticket) bool {
	i := slices.IndexFunc(g.seen.peers, named(t.name()))
	if i < 0 || g.seen.peers[i].Trouble == "" {
		return false
	}
	self := g.seen.peers[i]
	unfinished := slices.ContainsFunc(g.down(t), hasRoll)
	return self.Off || !t.returns || g.failed == "" && (self.Resume != nil || !unfinished)
}

// missingSuccessor names a replaced node's successor that is not yet in Proxmox, if that leaves no
// room for the ticket.
func (g *Gate) missingSuccessor(t *ticket) string {
	missing := maps.Clone(g.awaited)
	maps.Copy(missing, g.vacant)
	maps.DeleteFunc(missing, func(name string, _ bool) bool { return slices.ContainsFunc(g.seen.peers, named(name)) })
	full := t.returns && (t.controlPlane || len(missing)+len(g.active)+len(g.down(t)) >= t.limit)
	for _, name := range slices.Sorted(maps.Keys(missing)) {
		if controlPlane := missing[name]; controlPlane || full {
			return name
		}
	}
	return ""
}

// down returns the other nodes that are down with nobody working on them.
func (g *Gate) down(t *ticket) []Peer {
	return slices.DeleteFunc(slices.Clone(g.seen.peers), func(p Peer) bool {
		return p.Trouble == "" || p.Name == t.name() || g.isActive(p.Name)
	})
}

// blockers returns those of the nodes that are down which forbid this one to join them.
func (g *Gate) blockers(t *ticket) []Peer {
	down := g.down(t)
	controlPlanes := slices.DeleteFunc(slices.Clone(down), func(p Peer) bool { return !p.ControlPlane })
	if t.returns && (t.controlPlane || len(down)+len(g.active) >= t.limit) {
		return down
	}
	return controlPlanes
}
