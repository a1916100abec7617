package node

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/hashicorp/terraform-plugin-log/tflog"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/client/proxmox"
	"terraform-provider-pve/internal/cluster/drain"
)

// findLeftover returns this node's unfinished VM, if an interrupted run left one that still suits.
// A finished one stops the create: adopting it would let create_before_destroy delete a live node.
func (b *build) findLeftover(ctx context.Context, residents []resident) (*Machine, error) {
	if err := b.refuseUnreadNamesake(residents); err != nil {
		return nil, err
	}
	for _, r := range namesakes(residents, b.spec) {
		m, err := b.service.find(ctx, Identity{ID: r.id, Claim: r.mark.Claim})
		if err == nil && m.mark != nil && m.mark.Unfinished {
			err = m.awaitUnlocked(ctx)
		}
		switch {
		case errors.Is(err, ErrGone) || err == nil && m.mark == nil:
			continue
		case err != nil:
			return nil, err
		case !m.mark.Unfinished, !b.spec.clusterRef().inherits(m.mark, residents):
			return nil, alreadyExists(b.spec, m, "and belongs to another state, or to one that was lost")
		}
		m.pinUUID()
		if b.booted, err = m.Running(ctx); err != nil {
			return nil, err
		}
		switch {
		case b.suits(m):
			return m, nil
		case b.booted:
			return nil, alreadyExists(b.spec, m, "left running by an interrupted apply with another template, id or host")
		}
		if err := b.discard(ctx, m); err != nil {
			return nil, err
		}
	}
	return nil, nil
}

// refuseUnreadNamesake stops a create when a VM of its name is on a host that is down.
func (b *build) refuseUnreadNamesake(residents []resident) error {
	listing := b.survey.listing
	for _, guest := range listing.GuestsByID() {
		if guest.Name != b.spec.Name || guest.Template {
			continue
		}
		silent := slices.ContainsFunc(residents, func(r resident) bool { return r.id == guest.ID && r.hostDown })
		if (silent || !listing.Online(guest.Host)) && !drain.RemovalForced(b.spec.KubernetesName()) {
			return outOfReach("A VM named "+b.spec.Name+" is on a host that is down",
				"VM %d on %s may be this very node, and would come back as its twin. Bring the host back, or give this node another name. "+
					"If the host is dead for good, run again with %s=%s.", guest.ID, guest.Host, drain.ForceRemovalVariable, b.spec.KubernetesName())
		}
	}
	return nil
}

// suits tells whether the configuration still asks for what the leftover is, and keeps the node
// on its host where it can no longer move.
func (b *build) suits(m *Machine) bool {
	open := b.survey.open()
	fromTemplate := slices.ContainsFunc(open, func(here *site) bool { return here.template.ID == m.mark.Template })
	if !fromTemplate || b.spec.ID != 0 && b.spec.ID != m.at.ID {
		return false
	}
	// Once configured it may have snippets or an upload on that host.
	if !m.configured() && !b.booted {
		return true
	}
	if !slices.ContainsFunc(open, func(here *site) bool { return here.host.Name == m.at.Host }) {
		return false
	}
	b.survey.need(func(here *site) string {
		if here.host.Name != m.at.Host {
			return "its unfinished VM is on " + m.at.Host
		}
		return ""
	})
	return true
}

// discard removes a leftover that is stopped and was never handed to anyone.
func (b *build) discard(ctx context.Context, m *Machine) error {
	if err := m.set(ctx, proxmox.Settings{"protection": ""}); err != nil {
		return err
	}
	return b.service.destroy(ctx, m, b.spec)
}

// resume takes a leftover over under this create's claim.
func (b *build) resume(ctx context.Context, m *Machine) error {
	tflog.Info(ctx, "Resuming an unfinished VM", map[string]any{"node": b.spec.Name, "vm_id": m.at.ID})
	b.service.ledger.adopt(b.entry, m.at.ID)
	m.identity.Claim = ""
	if b.spec.leads() && (m.configured() || b.booted) {
		b.part = cmp.Or(m.mark.Part, joiner)
	}
	m.eraseUploads(ctx)
	taken := b.mark(m.at.ID)
	taken.Uploads = m.uploadsLeft()
	if err := m.set(ctx, proxmox.Settings{"description": taken.after("")}); err != nil {
		return err
	}
	m.identity.Claim, b.machine = b.claim, m
	if err := m.reload(ctx); err != nil || b.spec.Pool == m.listed.Pool || b.spec.Pool == "" {
		return err
	}
	return b.service.api.JoinPool(ctx, m.at.ID, b.spec.Pool)
}

// configured tells whether a create got as far as writing the VM's hardware.
func (m *Machine) configured() bool {
	return strings.HasSuffix(smbiosField(m.config.Next, "serial"), ";i="+strconv.Itoa(m.at.ID))
}

func alreadyExists(spec Spec, m *Machine, why string) error {
	return problem.At("name", "Node "+spec.Name+" already exists",
		"VM %d on %s is %s of cluster %s, %s. If that is not this node, choose another name. create_before_destroy needs a new name too. %s",
		m.at.ID, m.at.Host, spec.Name, spec.Cluster, why, problem.ImportHint("pve_k8s_node_vm", strconv.Itoa(m.at.ID)))
}
