package preflight

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/client/proxmox"
	"terraform-provider-pve/internal/node/schedule"
	"terraform-provider-pve/internal/node/spec"
	"terraform-provider-pve/internal/node/state"
	"terraform-provider-pve/internal/pve/inventory"
	"terraform-provider-pve/internal/pve/vm"
)

// checkNewHardware only warns of devices that other VMs have, since this plan may free them.
func checkNewHardware(ctx context.Context, candidates *schedule.Candidates, desired spec.Node) error {
	candidates.WarnOfInheritedLimits(ctx, desired)
	tooFew, taken := candidates.CheckDeviceSupply(ctx, desired, 0)
	return errors.Join(tooFew, warnInstead(ctx, taken))
}

// checkHardwareEdit checks the VM that a new size or new devices will give, on the host where it is.
func (c *Checker) checkHardwareEdit(ctx context.Context, before state.Node, desired spec.Node, unknown spec.Unknown) error {
	resized := desired.Resizes(before.Spec.Attributes)
	newDevices := !unknown.HidesDevices() && desired.ChangesDevices(before.Spec.Attributes)
	if !resized && !newDevices {
		return nil
	}
	m, err := vm.Find(ctx, c.inventory, before.Identity)
	if errors.Is(err, inventory.ErrUnreachable) || errors.Is(err, vm.ErrGone) {
		return nil // A refresh or the apply reports that.
	} else if err != nil {
		return err
	}
	listing, err := c.inventory.Listing(ctx)
	if err != nil {
		return err
	}
	have := m.Config.Next
	result := have.With(desired.ResettingRemoved(before.Spec.Settings).Changes(have))
	var errs []error
	for _, o := range spec.Objections(result) {
		if o.Attribute != "" && !slices.Contains(spec.Objections(have), o) {
			errs = append(errs, schedule.Refusal(o, fmt.Sprintf("VM %d cannot take the new %s of %s", m.At.ID, o.Attribute, desired.Name), m.At.Host, m.At.ID))
		}
	}
	own := func() *schedule.Candidates { return schedule.OnlyHost(c.inventory, listing, m.At.Host).With(result) }
	if resized {
		errs = append(errs, own().RequireCores(desired), checkMemoryHotplug(before, m, result))
	}
	gains := slices.ContainsFunc(result.Devices(), func(device proxmox.Device) bool { return !slices.Contains(have.Devices(), device) })
	if gains || len(result.Devices()) > len(have.Devices()) {
		host := own()
		errs = append(errs, host.RequireMappings(ctx, desired))
		tooFew, taken := host.CheckDeviceSupply(ctx, desired, m.At.ID)
		errs = append(errs, tooFew, taken)
	}
	return asRefusals(errors.Join(errs...))
}

// asRefusals is for problems that would leave a running node unable to start again, and must not block a destroy.
func asRefusals(err error) error {
	for _, part := range problem.Parts(err) {
		if p, ok := errors.AsType[*problem.Problem](part); ok {
			p.Refusal = true
		}
	}
	return err
}

// checkMemoryHotplug is for a VM that was imported or changed by hand. Proxmox gives it a new size at once, in
// modules, and that cannot be put off until the drain.
func checkMemoryHotplug(before state.Node, m *vm.Machine, result proxmox.Settings) error {
	const moduleMiB = 512
	was, now := m.Config.Current.MemoryMiB(), result.MemoryMiB()
	if !before.Spec.Started || !slices.Contains(m.Config.Current.Hotplug(), "memory") || now >= was && now%moduleMiB == 0 {
		return nil
	}
	return problem.Refuse("memory_mib", before.Spec.Name+" has memory hotplug",
		"Proxmox would change its memory under the running pods. Undo the edit, and run on %s: qm set %d --hotplug network,disk,usb\n"+
			"Once the node has restarted, which rollout.reboot sees to, it can have any size.", m.At.Host, m.At.ID)
}
