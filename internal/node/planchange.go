package node

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"terraform-provider-pve/internal/problem"
)

// Change is what applying a spec would do to a node.
type Change struct {
	Outdated bool
	// Hardware tells that what is pending, and the instance type, may change.
	Hardware bool
	// Addresses tells that the node's MACs or addresses may change.
	Addresses bool
}

// Foresee compares a node with a spec, without asking Proxmox.
func Foresee(before Node, spec Spec) Change {
	was, now := before.Spec, spec.Settings.keepingSizesOf(before.Spec.Settings)
	networks := !slices.Equal(was.Networks, now.Networks)
	before.Spec = spec
	return Change{
		Outdated:  before.Outdated(),
		Addresses: networks || now.Started && !was.Started,
		Hardware: networks || was.Cores != now.Cores || was.MemoryMiB != now.MemoryMiB || was.DiskMiB != now.DiskMiB ||
			was.CPUType != now.CPUType || !reflect.DeepEqual(was.Agent, now.Agent) || was.Started != now.Started ||
			!slices.Equal(was.PCIMappings, now.PCIMappings) || !maps.Equal(was.DataDisks, now.DataDisks),
	}
}

// CheckChange checks an edit at plan, and tells whether it leaves the node outdated. It refuses only
// what the edit itself caused, since an error at plan also blocks -replace and destroy.
func (s *Service) CheckChange(ctx context.Context, before Node, spec Spec, unknown Unknown) (outdated bool, err error) {
	if _, err := s.planned.add(spec, false); err != nil {
		return false, err
	}
	if unknown["template"] {
		spec.Template = before.Spec.Template
	}
	n, err := s.revise(ctx, before, spec)
	if err != nil {
		return false, err
	}
	warnOfDroppedDisks(ctx, before, spec, unknown)
	return n.Outdated(), errors.Join(checkGrowth(before, spec), s.checkMoves(ctx, before, spec, unknown), s.checkAdditions(ctx, before, spec, unknown))
}

func checkGrowth(before Node, spec Spec) error {
	shrinks := func(attribute, what string, have int64) error {
		return problem.At(attribute, what+" of "+spec.Name+" cannot shrink",
			"VM %d has %g GiB. Set %s to %[2]g or more, or remove the node and add it again.", before.ID, GiB(have), attribute)
	}
	var errs []error
	if spec.DiskMiB != 0 && spec.DiskMiB < before.Spec.DiskMiB {
		errs = append(errs, shrinks("disk_gib", "The disk", before.Spec.DiskMiB))
	}
	for _, name := range slices.Sorted(maps.Keys(spec.DataDisks)) {
		if want, have := spec.DataDisks[name].SizeMiB, before.Spec.DataDisks[name].SizeMiB; want != 0 && want < have {
			errs = append(errs, shrinks(dataDiskAttribute(name, "size_gib"), "The disk "+name, have))
		}
	}
	return errors.Join(errs...)
}

func warnOfDroppedDisks(ctx context.Context, before Node, spec Spec, unknown Unknown) {
	for _, name := range slices.Sorted(maps.Keys(before.Spec.DataDisks)) {
		if _, kept := spec.DataDisks[name]; !kept && !unknown["data_disks"] {
			problem.Warn(ctx, problem.At("data_disks", "The disk "+name+" of "+spec.Name+" will be detached",
				"Unmount it first. Its data stays as an unused disk of VM %d, until you remove that or destroy the node.", before.ID))
		}
	}
}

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
	if !unknown["hosts"] && allowed(before.Spec.Hosts) && !allowed(spec.Hosts) {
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

func (s *Service) checkMoves(ctx context.Context, before Node, spec Spec, unknown Unknown) error {
	asked := moves(before, spec, unknown)
	if len(asked) == 0 {
		return nil
	}
	m, err := s.find(ctx, before.Identity)
	if err != nil && !errors.Is(err, ErrOutOfReach) {
		return err
	}
	var errs []error
	for _, each := range asked {
		if m == nil || !each.done(m) {
			errs = append(errs, problem.At(each.attribute, fmt.Sprintf("%s cannot change %s", spec.Name, each.what),
				"Kubernetes knows the node as it is, and nothing has been changed. Undo the edit to %s, or remove the node and add it again.", each.attribute))
		}
	}
	return errors.Join(errs...)
}

// checkAdditions checks against the node's own host whatever the edit newly names.
func (s *Service) checkAdditions(ctx context.Context, before Node, spec Spec, unknown Unknown) error {
	was := before.Spec
	var checks []func(*survey) error
	add := func(edited bool, check func(*survey) error) {
		if edited {
			checks = append(checks, check)
		}
	}
	add(!unknown["hosts"] && !slices.Equal(was.Hosts, spec.Hosts), func(v *survey) error { return checkHosts(v.listing, spec.Hosts) })
	add(was.Pool != spec.Pool, func(v *survey) error { return s.requirePool(ctx, v.listing, spec.Pool) })
	add(spec.Cores > was.Cores, func(v *survey) error { return v.requireCores(spec) })
	add(spec.MemoryMiB > was.MemoryMiB, func(v *survey) error { return v.checkMemory(ctx, before, spec) })
	add(!maps.Equal(was.DataDisks, spec.DataDisks), func(v *survey) error { return v.requireDataStorage(spec) })
	add(!unknown["pci_mappings"] && !slices.Equal(was.PCIMappings, spec.PCIMappings), func(v *survey) error { return s.requireMappings(ctx, v, spec) })
	var errs []error
	for _, check := range checks {
		listing, err := s.listing(ctx)
		if err != nil {
			return err
		}
		errs = append(errs, check(hostSurvey(listing, before.Host)))
	}
	return errors.Join(errs...)
}

// checkMemory refuses a size at which the VM could not start again, and warns of overbooking.
func (v *survey) checkMemory(ctx context.Context, before Node, spec Spec) error {
	if len(v.sites) == 0 {
		return nil
	}
	if _, _, err := v.place(nil, spec); err != nil {
		return err
	}
	others := slices.DeleteFunc(listedResidents(v.listing), func(r resident) bool { return r.id == before.ID })
	_, _, err := v.place(others, spec)
	return warnInstead(ctx, err)
}

// WarnOfPending is for every plan, until the VM has really restarted.
func (n *Node) WarnOfPending(ctx context.Context) {
	if len(n.Pending) > 0 {
		problem.Warn(ctx, problem.At("pending_changes", n.Spec.Name+" waits for a restart",
			"Not yet in effect: %s. Drain the node and run `qm reboot %d` on %s. A reboot inside the guest does not count.", strings.Join(n.Pending, ", "), n.ID, n.Host))
	}
}

// WarnOfRemoval says in the plan what destroying the node takes with it.
func (n *Node) WarnOfRemoval(ctx context.Context, retires bool) {
	if retires {
		problem.Warn(ctx, problem.New("Node "+n.Spec.KubernetesName()+" will be drained and deleted",
			"Its pods are evicted within their disruption budgets, then VM %d is destroyed.", n.ID))
	}
	if names := slices.Sorted(maps.Keys(n.Spec.DataDisks)); len(names) > 0 {
		problem.Warn(ctx, problem.New("The data disks of "+n.Spec.Name+" will be erased",
			"They go with VM %d: %s. Volumes of the CSI driver are not touched.", n.ID, strings.Join(names, ", ")))
	}
}
