package node

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"terraform-provider-pve/internal/base/problem"
)

// move is an edit that a running node cannot follow.
type move struct {
	attribute, what string
	// done tells whether the VM is already as the edit wants it.
	done func(*Machine) bool
}

func moves(before Node, spec Spec, unknown Unknown) []move {
	var found []move
	applied := before.Record.Applied
	if spec.Networks != nil && !unknown["networks"] && !sameAttachments(applied.Networks, spec.Networks) {
		found = append(found, move{"networks", "its NICs or addresses", func(m *Machine) bool {
			return len(m.config.Next.NICs()) == len(spec.Networks) && slices.Equal(foundNetworks(m.config.Next, spec.Networks), spec.Networks)
		}})
	}
	if spec.Storage != "" && spec.Storage != before.Spec.Storage {
		found = append(found, move{"storage", "its storage", func(m *Machine) bool {
			disk, _ := bootDisk(m.config.Next, m.at.ID)
			return disk.Storage() == spec.Storage
		}})
	}
	for _, name := range slices.Sorted(maps.Keys(spec.DataDisks)) {
		want := spec.DataDisks[name].Storage
		if was, existed := before.Spec.DataDisks[name]; existed && want != "" && want != was.Storage {
			found = append(found, move{dataDiskAttribute(name, "storage"), "the storage of its disk " + name, func(m *Machine) bool {
				disk, _ := m.dataDisk(name)
				return disk.Storage() == want
			}})
		}
	}
	// A VM that HA or a hand moved off the list is a fact. Only an edit that excludes its host counts.
	allowed := func(hosts []string) bool { return len(hosts) == 0 || slices.Contains(hosts, before.Host) }
	if !unknown["hosts"] && !before.Record.Imported && allowed(before.Spec.Hosts) && !allowed(spec.Hosts) {
		found = append(found, move{"hosts", "its host, " + before.Host, func(m *Machine) bool { return slices.Contains(spec.Hosts, m.at.Host) }})
	}
	return found
}

// sameAttachments ignores the MTU, which waits for a rebuild as the rest of the network config does.
func sameAttachments(a, b []Network) bool {
	return slices.EqualFunc(a, b, func(x, y Network) bool {
		x.MTU = y.MTU
		return x == y
	})
}

// checkMoves refuses such edits, or with rollout.replace returns their attributes.
func (s *Service) checkMoves(ctx context.Context, before Node, spec Spec, unknown Unknown) (replace []string, err error) {
	for _, attribute := range []string{"networks", "storage", "hosts"} {
		if unknown[attribute] {
			problem.Warn(ctx, problem.At(attribute, "The "+attribute+" of "+spec.Name+" cannot be checked until apply",
				"If the value turns out to move the node, the apply stops there, even with rollout.replace. To find out at plan, first apply what it comes from, with -target."))
		}
	}
	asked := moves(before, spec, unknown)
	if len(asked) == 0 {
		return nil, nil
	}
	m, err := s.find(ctx, before.Identity)
	if err != nil && !errors.Is(err, ErrOutOfReach) {
		return nil, err
	}
	var errs []error
	for _, each := range asked {
		summary := fmt.Sprintf("%s cannot change %s", spec.Name, each.what)
		switch {
		case m != nil && each.done(m):
		case m != nil && before.Record.Imported:
			errs = append(errs, problem.At(each.attribute, summary,
				"An import changes nothing of this, so set %s to what VM %d has, or leave it unset. It has:\n\n%s", each.attribute, m.at.ID, describeLayout(m)))
		case spec.Rollout.Replace:
			root, _, _ := strings.Cut(each.attribute, "[")
			replace = append(replace, root)
		default:
			errs = append(errs, problem.At(each.attribute, summary,
				"Kubernetes knows the node as it is, and nothing has been changed. Undo the edit to %s, or set rollout.replace = true "+
					"to have the node retired and made anew. -replace and destroy need one of the two as well.", each.attribute))
		}
	}
	return replace, errors.Join(errs...)
}

func describeLayout(m *Machine) string {
	disk, _ := bootDisk(m.config.Next, m.at.ID)
	lines := []string{"  boot disk on " + disk.Storage()}
	for _, nic := range m.config.Next.NICs() {
		lines = append(lines, fmt.Sprintf("  net%d: %s %s", nic.Index, nic.Properties, nic.IPConfig))
	}
	return strings.Join(lines, "\n")
}
