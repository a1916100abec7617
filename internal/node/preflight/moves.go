package preflight

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/node/spec"
	"terraform-provider-pve/internal/node/state"
	"terraform-provider-pve/internal/pve/inventory"
	"terraform-provider-pve/internal/pve/vm"
)

// move is an edit that a running node cannot follow.
type move struct {
	attribute, what string
	// done tells whether the VM is already as the edit wants it.
	done func(*vm.Machine) bool
}

func moves(before state.Node, desired spec.Node, unknown spec.Unknown) []move {
	var found []move
	applied := before.Record.Applied
	if desired.Networks != nil && !unknown["networks"] && !SameAttachments(applied.Networks, desired.Networks) {
		found = append(found, move{editedNIC(applied.Networks, desired.Networks), "its NICs or addresses", func(m *vm.Machine) bool {
			return nicsWaitForRebuild(m, before, desired) ||
				len(m.Config.Next.NICs()) == len(desired.Networks) && slices.Equal(spec.FoundNetworks(m.Config.Next, desired.Networks), desired.Networks)
		}})
	}
	if desired.Storage != "" && desired.Storage != before.Spec.Storage {
		found = append(found, move{"storage", "its storage", func(m *vm.Machine) bool { return m.BootDisk().Storage() == desired.Storage }})
	}
	for _, name := range slices.Sorted(maps.Keys(desired.DataDisks)) {
		want := desired.DataDisks[name].Storage
		if was, existed := before.Spec.DataDisks[name]; existed && want != "" && want != was.Storage {
			found = append(found, move{spec.DataDiskAttribute(name, "storage"), "the storage of its disk " + name, func(m *vm.Machine) bool {
				disk, _ := m.DataDisk(name)
				return disk.Storage() == want
			}})
		}
	}
	// HA or an operator may have moved the VM to a host that is not listed. Only an edit that excludes its host counts.
	allowed := func(hosts []string) bool { return len(hosts) == 0 || slices.Contains(hosts, before.Host) }
	if !unknown["hosts"] && !before.Record.Imported && allowed(before.Spec.Hosts) && !allowed(desired.Hosts) {
		found = append(found, move{"hosts", "its host, " + before.Host, func(m *vm.Machine) bool { return slices.Contains(desired.Hosts, m.At.Host) }})
	}
	return found
}

// editedNIC is the first attribute in which the NICs differ.
func editedNIC(was, now []spec.Network) string {
	for i, n := range now {
		if i >= len(was) {
			return spec.NetworkAttribute(i, "bridge")
		}
		old := was[i]
		for _, field := range []struct {
			name    string
			differs bool
		}{
			{"bridge", n.Bridge != old.Bridge}, {"vlan", n.VLAN != old.VLAN}, {"mac_address", n.MAC != old.MAC},
			{"address", n.Address != old.Address}, {"gateway", n.Gateway != old.Gateway},
			{"ipv6_address", n.IPv6Address != old.IPv6Address}, {"ipv6_gateway", n.IPv6Gateway != old.IPv6Gateway},
		} {
			if field.differs {
				return spec.NetworkAttribute(i, field.name)
			}
		}
	}
	return "networks"
}

// SameAttachments compares NICs without their MTUs and default routes, which wait for a rebuild as the rest of the network config does.
func SameAttachments(a, b []spec.Network) bool {
	return slices.EqualFunc(a, b, func(x, y spec.Network) bool {
		x.MTU, x.NoDefaultRoute = y.MTU, y.NoDefaultRoute
		return x == y
	})
}

// checkMoves refuses the edits that a running node cannot follow. With rollout.replace it returns their attributes
// instead.
func (c *Checker) checkMoves(ctx context.Context, before state.Node, desired spec.Node, unknown spec.Unknown) (replace []string, err error) {
	for _, attribute := range []string{"networks", "storage", "hosts"} {
		if unknown[attribute] {
			problem.Warn(ctx, problem.At(attribute, "The "+attribute+" of "+desired.Name+" cannot be checked until apply",
				"If the value turns out to move the node, the apply stops there, even with rollout.replace. To find out at plan, first apply what it comes from, with -target."))
		}
	}
	asked := moves(before, desired, unknown)
	if len(asked) == 0 {
		return nil, nil
	}
	m, err := vm.Find(ctx, c.inventory, before.Identity)
	if err != nil && !errors.Is(err, inventory.ErrUnreachable) {
		return nil, err
	}
	var errs []error
	for _, each := range asked {
		summary := fmt.Sprintf("%s cannot change %s", desired.Name, each.what)
		switch {
		case m != nil && each.done(m):
		case m != nil && before.Record.Imported:
			errs = append(errs, problem.At(each.attribute, summary,
				"An import changes nothing of this, so set %s to what VM %d has, or leave it unset. It has:\n\n%s", each.attribute, m.At.ID, describeLayout(m)))
		case desired.Rollout.Replace:
			root, _, _ := strings.Cut(each.attribute, "[")
			replace = append(replace, root)
		default:
			errs = append(errs, problem.At(each.attribute, summary,
				"Kubernetes knows the node as it is, and nothing has been changed. Undo the edit to %s, or set rollout.replace = true "+
					"to have the node retired and made anew. -replace needs one of the two as well, and outside the module so does a destroy.", each.attribute))
		}
	}
	return replace, errors.Join(errs...)
}

func describeLayout(m *vm.Machine) string {
	lines := []string{"  boot disk on " + m.BootDisk().Storage()}
	for _, nic := range m.Config.Next.NICs() {
		lines = append(lines, fmt.Sprintf("  net%d: %s %s", nic.Index, nic.Properties, nic.IPConfig))
	}
	return strings.Join(lines, "\n")
}
