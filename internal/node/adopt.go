package node

import (
	"context"
	"fmt"
	"strings"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/pve/ownership"
)

// adopt makes a node of a VM that is known by its id alone. It writes nothing: the first apply
// adds the mark, and takes its configuration for what the node was built from.
func (n *Node) adopt(m *Machine) error {
	have, id := m.config.Current, m.at.ID
	summary := fmt.Sprintf("VM %d cannot be imported", id)
	_, hasDisk := bootDisk(have, id)
	switch {
	case have.IsTemplate():
		return problem.New(summary, "It is a template. Import the id of a node's VM.")
	case n.Spec.Name != "" && !strings.EqualFold(n.Spec.Name, have["name"]):
		return problem.New(summary, "The state that it is moved from calls it %q, and it is %q: the id may be another machine's by now. "+
			"Refresh with the old provider first.", n.Spec.Name, have["name"])
	case have.UUID() == "":
		return problem.New(summary, "It has no SMBIOS UUID, by which a node's VM is known. Run `qm set %d --smbios1 uuid=$(uuidgen)` on %s and restart it.", id, m.at.Host)
	case !hasDisk:
		return problem.New(summary, "It has no disk of its own to boot from.")
	}
	n.Spec.Name = strings.ToLower(have["name"])
	n.Record = newRecord()
	n.Record.Imported, n.Record.Built = true, m.built()
	m.identity.Claim = ownership.NewClaim()
	if m.mark == nil {
		return nil
	}
	m.identity.Claim, n.Spec.Cluster, n.Spec.ClusterID, n.Spec.Role = m.mark.Claim, m.mark.Cluster, m.mark.ClusterID, m.mark.Role
	return nil
}

// findSnippets learns from the VM of snippets that the record does not know, after an import or its loss.
func (n *Node) findSnippets(m *Machine) {
	storage, file, _ := strings.Cut(m.config.Next.Properties("cicustom").Get("meta"), ":snippets/")
	if n.Record.Snippets == nil && file == n.Spec.snippetName("meta") {
		n.Record.Snippets = &Snippets{Storage: storage, SecretHost: m.at.Host}
	}
}

func (n *Node) warnOfForeignSnippets(ctx context.Context, m *Machine) {
	var foreign []string
	for _, kind := range snippetKinds {
		if volume := m.config.Next.Properties("cicustom").Get(kind); volume != "" && !strings.Contains(volume, "/"+filePrefix) {
			foreign = append(foreign, volume)
		}
	}
	if n.Record.Imported && len(foreign) > 0 {
		problem.Warn(ctx, problem.At("cloud_init", n.Spec.Name+" still depends on snippets that are not ours",
			"VM %d cannot start without %s. If another provider's resource manages them, keep it, or drop it with a removed block and "+
				"destroy = false, until the node has been rebuilt.", m.at.ID, strings.Join(foreign, ", ")))
	}
}
