package node

import (
	"context"
	"strings"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/client/proxmox"
	"terraform-provider-pve/internal/distro/all"
	"terraform-provider-pve/internal/node/spec"
	"terraform-provider-pve/internal/node/state"
	"terraform-provider-pve/internal/pve/mark"
	"terraform-provider-pve/internal/pve/vm"
)

// warnOfHandChanges reports what no apply should undo, or what as a diff would replace the node.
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
	disk, _ := proxmox.BootDisk(m.Config.Next, id)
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

// WarnOfPending is for every plan, until the VM has really restarted.
func WarnOfPending(ctx context.Context, n *state.Node) {
	if pending := n.AwaitingRestart(); len(pending) > 0 {
		problem.Warn(ctx, problem.At("pending_changes", n.Spec.Name+" waits for a restart",
			"Not yet in effect: %s. Set rollout.reboot = true, or drain the node and run `qm reboot %d` on %s. A reboot inside the guest does not count.",
			strings.Join(pending, ", "), n.ID, n.Host))
	}
}
