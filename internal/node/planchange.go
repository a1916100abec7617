package node

import (
	"context"
	"errors"
	"maps"
	"reflect"
	"slices"

	"terraform-provider-pve/internal/base/problem"
)

// Change is what applying a spec would do to a node.
type Change struct {
	Outdated       bool
	OutdatedReason string
	// Hardware tells that what is pending, and the instance type, may change.
	Hardware bool
	// Addresses tells that the node's MACs or addresses may change.
	Addresses bool
	// Roll tells that the node may go down and come back, and Rebuild that it is then on a new disk.
	Roll, Rebuild bool
	// Replace names the attributes whose edits make it another node.
	Replace []string
}

// Foresee compares a node with a spec, without asking Proxmox.
func Foresee(before Node, spec Spec) Change {
	was, now := before.Spec, spec.Settings.keepingSizesOf(before.Spec.Settings)
	if before.Record.takesAsBaseline(spec) {
		before.Record.rebase(spec, "")
	}
	networks := !slices.Equal(was.Networks, now.Networks)
	restart := was.Cores != now.Cores || was.MemoryMiB != now.MemoryMiB || was.DiskMiB != now.DiskMiB ||
		was.CPUType != now.CPUType || !reflect.DeepEqual(was.Agent, now.Agent) || !slices.Equal(was.PCIMappings, now.PCIMappings)
	before.Spec = spec
	change := Change{
		Outdated: before.Outdated(), OutdatedReason: before.OutdatedReason(),
		Addresses: networks || now.Started && !was.Started,
		Hardware:  restart || networks || was.Started != now.Started || !maps.Equal(was.DataDisks, now.DataDisks) || before.midRoll() || before.hasUploadLeft() || before.wasUntainted(),
		Rebuild:   before.neededRoll() == rebuild,
	}
	rolls := spec.Rollout.Reboot || spec.Rollout.Rebuild
	change.Roll = before.neededRoll() != "" || now.Started && (restart && was.Started && spec.Rollout.Reboot || rolls && before.midRoll())
	return change
}

// CheckChange checks an edit at plan. It refuses only what the edit itself caused, since an error
// at plan also blocks -replace and destroy.
func (s *Service) CheckChange(ctx context.Context, before Node, spec Spec, unknown Unknown, reach Reach) (Change, error) {
	if unknown["template"] {
		spec.Template = before.Spec.Template
	}
	before.Record.warnOfUnknownData(ctx, spec)
	revised, err := s.revise(ctx, before, spec, reach)
	if err != nil {
		return Change{}, err
	}
	before.Record = revised.Record
	mtuChanges := s.foreseeMTUs(&before)
	change := Foresee(before, spec)
	change.Hardware = change.Hardware || mtuChanges
	if err := s.checkVersionChange(ctx, before, revised, unknown, change, reach); err != nil {
		return change, err
	}
	if change.Replace, err = s.checkMoves(ctx, before, spec, unknown); err != nil {
		return change, err
	}
	if len(change.Replace) > 0 {
		return change, s.checkNotOnlyMember(ctx, spec, reach)
	}
	s.planned.add(spec)
	warnOfDroppedDisks(ctx, before, spec, unknown)
	if err := errors.Join(checkGrowth(before, spec), s.checkAdditions(ctx, before, spec, unknown), s.checkVNetChange(ctx, before, spec, unknown)); err != nil {
		return change, err
	}
	return change, s.checkRoll(ctx, before, spec, unknown, change, reach)
}

func checkGrowth(before Node, spec Spec) error {
	shrinks := func(attribute, what string, have int64) error {
		return problem.At(attribute, what+" of "+spec.Name+" cannot shrink",
			"VM %d has %g GiB. Set %s to %[2]g or more, or remove the node and add it again. A destroy with -refresh=false skips this check.", before.ID, GiB(have), attribute)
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
				"Unmount it first. Its data stays as an unused disk of VM %d, until you remove that or destroy the node. Adding the name again gives a new, empty disk.", before.ID))
		}
	}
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
