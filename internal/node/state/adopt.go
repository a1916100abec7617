package state

import (
	"fmt"
	"strings"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/client/proxmox"
	"terraform-provider-pve/internal/pve/mark"
	"terraform-provider-pve/internal/pve/vm"
)

// Adopt makes a node of a VM that is known by its id alone. It writes nothing: the first apply
// adds the mark, and takes its configuration for what the node was built from.
func (n *Node) Adopt(m *vm.Machine) error {
	have, id := m.Config.Current, m.At.ID
	summary := fmt.Sprintf("VM %d cannot be imported", id)
	_, hasDisk := proxmox.BootDisk(have, id)
	switch {
	case have.IsTemplate():
		return problem.New(summary, "It is a template. Import the id of a node's VM.")
	case n.Spec.Name != "" && !strings.EqualFold(n.Spec.Name, have["name"]):
		return problem.New(summary, "The state that it is moved from calls it %q, and it is %q: the id may be another machine's by now. "+
			"Refresh with the old provider first.", n.Spec.Name, have["name"])
	case have.UUID() == "":
		return problem.New(summary, "It has no SMBIOS UUID, by which a node's VM is known. Run `qm set %d --smbios1 uuid=$(uuidgen)` on %s and restart it.", id, m.At.Host)
	case !hasDisk:
		return problem.New(summary, "It has no disk of its own to boot from.")
	}
	n.Spec.Name = strings.ToLower(have["name"])
	n.Record = NewRecord()
	n.Record.Imported, n.Record.Built = true, m.Built()
	m.Identity.Claim = mark.NewClaim()
	if m.Mark == nil {
		return nil
	}
	m.Identity.Claim, n.Spec.Cluster, n.Spec.ClusterID, n.Spec.Role = m.Mark.Claim, m.Mark.Cluster, m.Mark.ClusterID, m.Mark.Role
	return nil
}
