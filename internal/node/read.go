package node

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/terraform-plugin-log/tflog"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/client/proxmox"
	"terraform-provider-pve/internal/distro/all"
	"terraform-provider-pve/internal/node/seed"
	"terraform-provider-pve/internal/node/spec"
	"terraform-provider-pve/internal/node/state"
	"terraform-provider-pve/internal/pve/inventory"
	"terraform-provider-pve/internal/pve/mark"
	"terraform-provider-pve/internal/pve/vm"
)

const (
	// agentRefreshTimeout is how long a refresh waits for a guest agent.
	agentRefreshTimeout = 2 * time.Second
	// fewHosts is up to how many hosts a refresh can afford to ask each for its live power states.
	fewHosts = 4
)

// Read returns the node as it is now. That costs one request of its own if its address is static. Of the spec it
// refreshes only what is set, so that what a template or an operator added does not show as a difference.
func (s *Service) Read(ctx context.Context, n state.Node) (*state.Node, error) {
	if n.IsUnconfirmedClone() {
		return &n, nil
	}
	m, err := vm.Find(ctx, s.Inventory, n.Identity)
	if err != nil {
		return nil, err
	}
	if n.UUID == "" {
		if err := n.Adopt(m); err != nil {
			return nil, err
		}
	}
	s.Inventory.Plan.NoteInState(n.Spec.Cluster, n.Spec.Name)
	n.Record.FollowBootDisk(m.Built(), m.Swapped())
	seed.FindSnippets(&n, m)
	listing, err := s.Inventory.Listing(ctx)
	if err != nil {
		return nil, err
	}
	power, err := refreshPower(ctx, s.Inventory, listing, m, &n)
	if err != nil {
		return nil, err
	}
	if n.Spec.Started && !power.Running && m.Listed.HA.Managed() {
		if power, err = m.Power(ctx); err != nil {
			return nil, err
		}
	}
	// In a failover the VM is on its new host before it runs there.
	n.Spec.Started = power.Running || n.Spec.Started && power.HA.Starts()
	n.Record.GrownIn = n.Record.GrownIn.StillRunning(m.At.Host, power)
	if err := state.RefreshMTUs(ctx, s.Inventory, &n, m, power); err != nil {
		return nil, err
	}
	if n.Spec.Pool, err = foundPool(ctx, s.Inventory, listing, m, n.Spec.Pool); err != nil {
		return nil, err
	}
	n.Observe(m)
	n.ObserveSettings(m)
	if err := observeFirewall(ctx, s.Inventory, &n, m); err != nil {
		return nil, err
	}
	warnOfHandChanges(ctx, &n, m)
	warnOfHAError(ctx, &n, m)
	seed.WarnOfForeignSnippets(ctx, &n, m)
	n.Record.Uploads.Warn(ctx, "An apply erases it, and restarts nothing for that.")
	if power.Running && m.Config.Current.AgentEnabled() && n.HasDynamicAddress(m) {
		short, cancel := context.WithTimeout(ctx, agentRefreshTimeout)
		defer cancel()
		if _, err := n.AskAgent(short, m); err != nil {
			tflog.Debug(ctx, "Keeping the last address", map[string]any{"node": n.Spec.Name, "reason": err.Error()})
		}
	}
	return &n, nil
}

// refreshPower returns the VM's power state. The cluster listing lags by up to 10 s, so in a large cluster it is
// trusted only if it shows no change and the VM's process id is not needed.
func refreshPower(ctx context.Context, inv *inventory.Inventory, listing *proxmox.Listing, m *vm.Machine, n *state.Node) (proxmox.Power, error) {
	agrees := !m.Listed.HasStats() || (m.Listed.Status == "running") == n.Spec.Started
	needsPID := n.Record.GrownIn != nil || n.TracksMTUs(m)
	if agrees && !needsPID && !n.Record.Imported && len(listing.Hosts) > fewHosts {
		return proxmox.Power{Running: n.Spec.Started}, nil
	}
	all, err := inv.HostPower(ctx, m.At.Host, time.Time{})
	if power, ok := all[m.At.ID]; ok || err != nil {
		return power, err
	}
	return m.Power(ctx)
}

// foundPool returns the VM's pool if one is configured. It keeps the configured one if the credentials may not see
// pools.
func foundPool(ctx context.Context, inv *inventory.Inventory, listing *proxmox.Listing, m *vm.Machine, want string) (string, error) {
	if want == "" {
		return "", nil
	}
	if m.Listed.Pool != "" || slices.Contains(listing.Pools, want) {
		return m.Listed.Pool, nil
	}
	if absent, err := inv.PoolAbsent(ctx, want); err != nil || absent {
		return "", err
	}
	return want, nil
}

// warnOfHandChanges warns of changes made outside Terraform that no apply should undo, or that as a diff would
// replace the node.
func warnOfHandChanges(ctx context.Context, n *state.Node, m *vm.Machine) {
	name, id := n.Spec.Name, m.At.ID
	if found := m.Config.Next["name"]; !strings.EqualFold(found, name) {
		problem.Warn(ctx, problem.At("name", "The VM of "+name+" was renamed",
			"It is now %q, and the Proxmox CCM deletes a Node whose VM has another name. Run on %s: qm set %d --name %s", found, m.At.Host, id, name))
	}
	if spec.HasOurSerial(m.Config.Next) && m.Config.Next["balloon"] != "0" {
		problem.Warn(ctx, problem.New("Ballooning is on for "+name,
			"The kubelet reads the memory size once, so Proxmox would take memory from under its pods. Run on %s: qm set %d --balloon 0", m.At.Host, id))
	}
	if have := m.Config.Next; have.VCPUs() < have.Cores() && spec.HasOurSerial(have) {
		problem.Warn(ctx, problem.At("cores", name+" has fewer CPUs than cores",
			"The vcpus of VM %d plugs in %d of its %d. The next resize removes that. Or run on %s: qm set %[1]d --delete vcpus", id, have.VCPUs(), have.Cores(), m.At.Host))
	}
	disk := m.BootDisk()
	if disk.SizeMiB() >= n.Spec.DiskMiB+1024 {
		problem.Warn(ctx, problem.At("disk_gib", "The disk of "+name+" was grown outside Terraform",
			"VM %d has %g GiB, and keeps it. Set disk_gib to %[2]g.", id, spec.GiB(disk.SizeMiB())))
	}
	if disk.Storage() != n.Spec.Storage {
		problem.Warn(ctx, problem.At("storage", "The disk of "+name+" was moved outside Terraform",
			"It is on %s, and stays there. Set storage to %[1]q.", disk.Storage()))
	}
}

// WarnOfDeletedVM says what a VM that was deleted outside Terraform has left in its cluster.
func WarnOfDeletedVM(ctx context.Context, n *state.Node) {
	commands := "  kubectl delete node " + n.Spec.KubernetesName()
	if n.Spec.Role == mark.ControlPlane {
		commands = "  etcdctl member remove ID   # unless it is " + all.Join(all.ControllerTitles(), "or") + ", or etcd is external\n" + commands
	}
	n.Record.Uploads.Warn(ctx, "Its VM is gone, so no apply will come back for it.")
	problem.Warn(ctx, problem.New("The VM of "+n.Spec.Name+" was deleted outside Terraform",
		"Unless an interrupted destroy deleted it, its node was not retired. If its cluster still lists it, remove it there before a new VM takes the name:\n\n%s", commands))
}

func warnOfHAError(ctx context.Context, n *state.Node, m *vm.Machine) {
	if m.Listed.HA == proxmox.VMHAError {
		problem.Warn(ctx, problem.New("HA has given up on "+n.Spec.Name,
			"VM %d is in the error state, so HA would not recover it. Its failed tasks say why. An apply that starts or stops it clears that, "+
				"given Sys.Console on /. So does `ha-manager set vm:%[1]d --state disabled`, which stops it.", m.At.ID))
	}
}

// WarnOfPending warns of changes that wait for a restart. Every plan repeats it until the VM has restarted.
func WarnOfPending(ctx context.Context, n *state.Node) {
	if pending := n.AwaitingRestart(); len(pending) > 0 {
		problem.Warn(ctx, problem.At("pending_changes", n.Spec.Name+" waits for a restart",
			"Not yet in effect: %s. Set rollout.reboot = true, or drain the node and run `qm reboot %d` on %s. A reboot inside the guest does not count.",
			strings.Join(pending, ", "), n.ID, n.Host))
	}
}
