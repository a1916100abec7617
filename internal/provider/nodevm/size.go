package nodevm

import (
	"terraform-provider-pve/internal/distro/kubeadm"
	"terraform-provider-pve/internal/node"
)

// checkSize is for a node that is about to have a first boot. It is not part of ValidateConfig,
// since a control plane that was shrunk after its first boot runs on.
func (p *planning) checkSize() error {
	if p.spec.Role != node.ControlPlane || p.spec.Bootstrap.Distribution != "kubeadm" || p.unknown["bootstrap.ignore_preflight_errors"] {
		return nil
	}
	return kubeadm.CheckControlPlaneSize(p.spec.Cores, p.spec.MemoryMiB, fieldsOf(p.config.Bootstrap).texts("ignore_preflight_errors"))
}
