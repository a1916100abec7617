package node

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/terraform-plugin-log/tflog"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/client/proxmox"
	"terraform-provider-pve/internal/distro/all"
)

const (
	// agentGlance is all that a refresh gives a guest agent to answer.
	agentGlance = 2 * time.Second
	// fewHosts is up to how many hosts a refresh can afford to ask each for its live power states.
	fewHosts = 4
)

// Read returns the node as it is now, in one request of its own when its address is static. Of
// the spec it refreshes only what is set, so that what a template or a hand added is no difference.
func (s *Service) Read(ctx context.Context, n Node) (*Node, error) {
	if n.isUnseenClone() {
		return &n, nil
	}
	m, err := s.find(ctx, n.Identity)
	if err != nil {
		return nil, err
	}
	if n.UUID == "" {
		if err := n.adopt(m); err != nil {
			return nil, err
		}
	}
	s.planned.whole.refreshed.Store(n.Spec.fullName(), true)
	n.Record.noteBuilt(m.built(), m.swapped())
	n.findSnippets(m)
	listing, err := s.listing(ctx)
	if err != nil {
		return nil, err
	}
	power, err := s.glancePower(ctx, listing, m, &n)
	if err != nil {
		return nil, err
	}
	if n.Spec.Started && !power.Running && m.listed.HA.Managed() {
		if power, err = m.power(ctx); err != nil {
			return nil, err
		}
	}
	// In a failover the VM is on its new host before it runs there.
	n.Spec.Started = power.Running || n.Spec.Started && power.HA.Starts()
	n.Record.GrownIn = n.Record.GrownIn.stillRunning(m.at.Host, power)
	if err := s.refreshMTUs(ctx, &n, m, power); err != nil {
		return nil, err
	}
	if n.Spec.Pool, err = s.foundPool(ctx, listing, m, n.Spec.Pool); err != nil {
		return nil, err
	}
	n.observe(m)
	n.observeSettings(m)
	if err := s.observeFirewall(ctx, &n, m); err != nil {
		return nil, err
	}
	n.warnOfHandChanges(ctx, m)
	n.warnOfHAError(ctx, m)
	n.warnOfForeignSnippets(ctx, m)
	n.Record.Uploads.Warn(ctx, "An apply erases it, and restarts nothing for that.")
	if power.Running && m.config.Current.AgentEnabled() && n.hasDynamicAddress(m) {
		glance, cancel := context.WithTimeout(ctx, agentGlance)
		defer cancel()
		if _, err := n.askAgent(glance, m); err != nil {
			tflog.Debug(ctx, "Keeping the last address", map[string]any{"node": n.Spec.Name, "reason": err.Error()})
		}
	}
	return &n, nil
}

// glancePower takes the listing's lagging word only where it brings no news.
func (s *Service) glancePower(ctx context.Context, listing *proxmox.Listing, m *Machine, n *Node) (proxmox.Power, error) {
	agrees := !m.listed.HasStats() || (m.listed.Status == "running") == n.Spec.Started
	if agrees && n.Record.GrownIn == nil && !n.tracksMTUs(m) && !n.Record.Imported && len(listing.Hosts) > fewHosts {
		return proxmox.Power{Running: n.Spec.Started}, nil
	}
	host := m.at.Host
	all, err := s.hostPower.get(ctx, host, func() (map[int]proxmox.Power, error) { return s.api.HostPower(ctx, host) })
	if power, ok := all[m.at.ID]; ok || err != nil {
		return power, err
	}
	return m.power(ctx)
}

// stillRunning returns the run if it has not ended. A migration starts a new process without a
// restart, and cannot be told from a failover, so the run is taken to go on.
func (r *Run) stillRunning(host string, power proxmox.Power) *Run {
	if r == nil || !power.Running || r.Host == host && r.PID != power.PID {
		return nil
	}
	return &Run{host, power.PID}
}

// foundPool keeps the wanted pool when the credentials may not see pools.
func (s *Service) foundPool(ctx context.Context, listing *proxmox.Listing, m *Machine, want string) (string, error) {
	if want == "" {
		return "", nil
	}
	if m.listed.Pool != "" || slices.Contains(listing.Pools, want) {
		return m.listed.Pool, nil
	}
	if absent, err := s.poolAbsent(ctx, want); err != nil || absent {
		return "", err
	}
	return want, nil
}

func (n *Node) observeSettings(m *Machine) {
	have, spec := m.config.Next, &n.Spec
	refresh := func(flag **bool, found bool) {
		if *flag != nil {
			*flag = &found
		}
	}
	refresh(&spec.Agent, have.AgentEnabled())
	refresh(&spec.StartOnBoot, proxmox.Enabled(have["onboot"]))
	refresh(&spec.Protection, have.Protected())
	if spec.CPUType != "" {
		spec.CPUType = have.CPUType()
	}
	if spec.Tags != nil {
		spec.Tags = append([]string{}, normalizeTags(have.Tags())...)
	}
	if spec.Description != nil {
		spec.Description = &m.text
	}
	if spec.PCIMappings != nil && len(pciSettings(have, spec.PCIMappings)) > 0 {
		spec.PCIMappings = append([]string{}, have.PCIMappings()...)
	}
	spec.Networks = foundNetworks(have, n.Record.Applied.Networks)
	spec.DataDisks = maps.Clone(spec.DataDisks)
	for name, want := range spec.DataDisks {
		if disk, ok := m.dataDisk(name); !ok {
			delete(spec.DataDisks, name)
		} else if disk.SizeMiB() < want.SizeMiB {
			spec.DataDisks[name] = DataDisk{disk.SizeMiB(), want.Storage}
		}
	}
}

// warnOfHandChanges reports what no apply should undo, or what as a diff would replace the node.
func (n *Node) warnOfHandChanges(ctx context.Context, m *Machine) {
	name, id := n.Spec.Name, m.at.ID
	if found := m.config.Next["name"]; !strings.EqualFold(found, name) {
		problem.Warn(ctx, problem.At("name", "The VM of "+name+" was renamed",
			"It is now %q, and the Proxmox CCM deletes a Node whose VM has another name. Run on %s: qm set %d --name %s", found, m.at.Host, id, name))
	}
	if hasOurSerial(m.config.Next) && m.config.Next["balloon"] != "0" {
		problem.Warn(ctx, problem.New("Ballooning is on for "+name,
			"The kubelet reads the memory size once, so Proxmox would take memory from under its pods. Run on %s: qm set %d --balloon 0", m.at.Host, id))
	}
	disk, _ := bootDisk(m.config.Next, id)
	if disk.SizeMiB() >= n.Spec.DiskMiB+1024 {
		problem.Warn(ctx, problem.At("disk_gib", "The disk of "+name+" was grown outside Terraform",
			"VM %d has %g GiB, and keeps it. Set disk_gib to %[2]g.", id, GiB(disk.SizeMiB())))
	}
	if disk.Storage() != n.Spec.Storage {
		problem.Warn(ctx, problem.At("storage", "The disk of "+name+" was moved outside Terraform",
			"It is on %s, and stays there. Set storage to %[1]q.", disk.Storage()))
	}
}

// WarnOfLoss says what a VM that was deleted outside Terraform has left in its cluster.
func (n *Node) WarnOfLoss(ctx context.Context) {
	commands := "  kubectl delete node " + n.Spec.KubernetesName()
	if n.Spec.Role == ControlPlane {
		commands = "  etcdctl member remove ID   # unless it is " + all.Join(all.ControllerTitles(), "or") + ", or etcd is external\n" + commands
	}
	n.Record.Uploads.Warn(ctx, "Its VM is gone, so no apply will come back for it.")
	problem.Warn(ctx, problem.New("The VM of "+n.Spec.Name+" was deleted outside Terraform",
		"Unless an interrupted destroy deleted it, its node was not retired. If its cluster still lists it, remove it there before a new VM takes the name:\n\n%s", commands))
}
