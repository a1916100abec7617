package nodevm

import (
	"context"

	"terraform-provider-pve/internal/distro/all"
	"terraform-provider-pve/internal/pve/mark"
)

// checkSize is for a node that is about to have a first boot. It is not part of ValidateConfig,
// since a control plane that was shrunk after its first boot runs on.
func (p *planning) checkSize(ctx context.Context, exists, replaces bool) error {
	const ignored = "ignore_preflight_errors"
	installer := all.FindInstaller(p.spec.Bootstrap.Distribution)
	if exists && !p.rebuilds || p.spec.Role != mark.ControlPlane || installer == nil || p.unknown["bootstrap."+ignored] {
		return nil
	}
	err := installer.CheckControlPlaneSize(p.spec.Cores, p.spec.MemoryMiB, fieldsOf(p.config.Bootstrap).texts(ignored))
	if replaces { // With -target nothing would raise it before the old node is gone.
		return p.connections.NameModuleInputs(p.spec.Name, err)
	}
	return p.connections.HoldBackFor(ctx, p.spec.Name, err)
}
