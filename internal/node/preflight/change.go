package preflight

import (
	"context"
	"errors"
	"maps"
	"reflect"
	"slices"
	"strings"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/node/members"
	"terraform-provider-pve/internal/node/schedule"
	"terraform-provider-pve/internal/node/spec"
	"terraform-provider-pve/internal/node/state"
	"terraform-provider-pve/internal/pve/inventory"
	"terraform-provider-pve/internal/pve/mark"
)

// CheckChange checks an edit at plan. It refuses only what the edit itself caused, since an error
// at plan also blocks -replace and destroy.
func (c *Checker) CheckChange(ctx context.Context, before state.Node, desired spec.Node, unknown spec.Unknown, access members.Access) (state.Change, error) {
	if unknown["template"] {
		desired.Template = before.Spec.Template
	}
	warnOfUnknownData(ctx, before.Record, desired)
	revised, err := c.nodes.ReviseState(ctx, before, desired, unknown, access)
	if err != nil {
		return state.Change{}, err
	}
	var edits []state.GuestEdit
	var editsLeft bool
	if !unknown.HidesGuestEdits(desired.CloudInit) {
		if edits, err = c.nodes.GuestEdits(ctx, revised); err != nil {
			return state.Change{}, err
		}
		due := revised.Record.GuestEdits(desired)
		after := revised.AfterGuestEdits(due)
		editsLeft = len(edits) < len(due) && after.NeededRoll() != mark.Rebuild
	}
	*revised = revised.AfterGuestEdits(edits)
	before.Record, desired.Rollout = revised.Record, revised.Spec.Rollout
	mtuChanges := state.PredictMTUs(c.inventory, &before)
	change := state.PredictChange(before, desired)
	change.GuestEdits, change.GuestEditsLeft, change.Hardware = edits, editsLeft, change.Hardware || mtuChanges || len(edits) > 0
	c.warnOfEvictions(ctx, before, desired, unknown, access)
	if err := c.nodes.Skew.PlanUpdate(ctx, before, revised, unknown, change.Rebuild || change.Upgrade, access); err != nil {
		return change, err
	}
	if change.Replace, err = c.checkMoves(ctx, before, desired, unknown); err != nil {
		return change, err
	}
	if len(change.Replace) > 0 {
		return change, c.nodes.CheckNotOnlyMember(ctx, desired, access)
	}
	c.countControlPlanes(desired)
	warnOfDroppedDisks(ctx, before, desired, unknown)
	if err := errors.Join(checkGrowth(before, desired), c.checkAdditions(ctx, before, desired, unknown), c.checkVNetChange(ctx, before, desired, unknown),
		checkMountedDisks(ctx, before, desired, unknown), c.checkEditedPolicies(ctx, before, desired, unknown)); err != nil {
		return change, err
	}
	return change, c.checkRoll(ctx, before, desired, unknown, change, access)
}

func checkGrowth(before state.Node, desired spec.Node) error {
	shrinks := func(attribute, what string, have int64) error {
		return problem.At(attribute, what+" of "+desired.Name+" cannot shrink",
			"VM %d has %g GiB. Set %s to %[2]g or more, or remove the node and add it again. A destroy with -refresh=false skips this check.", before.ID, spec.GiB(have), attribute)
	}
	var errs []error
	if desired.DiskMiB != 0 && desired.DiskMiB < before.Spec.DiskMiB {
		errs = append(errs, shrinks("disk_gib", "The disk", before.Spec.DiskMiB))
	}
	for _, name := range slices.Sorted(maps.Keys(desired.DataDisks)) {
		if want, have := desired.DataDisks[name].SizeMiB, before.Spec.DataDisks[name].SizeMiB; want != 0 && want < have {
			errs = append(errs, shrinks(spec.DataDiskAttribute(name, "size_gib"), "The disk "+name, have))
		}
	}
	return errors.Join(errs...)
}

func warnOfDroppedDisks(ctx context.Context, before state.Node, desired spec.Node, unknown spec.Unknown) {
	for _, name := range slices.Sorted(maps.Keys(before.Spec.DataDisks)) {
		if _, kept := desired.DataDisks[name]; !kept && !unknown["data_disks"] {
			problem.Warn(ctx, problem.At("data_disks", "The disk "+name+" of "+desired.Name+" will be detached",
				"Unmount it first. Its data stays as an unused disk of VM %d, until you remove that or destroy the node. Adding the name again gives a new, empty disk.", before.ID))
		}
	}
}

// checkAdditions checks against the node's own host whatever the edit newly names.
func (c *Checker) checkAdditions(ctx context.Context, before state.Node, desired spec.Node, unknown spec.Unknown) error {
	was := before.Spec
	var checks []func(*schedule.Candidates) error
	add := func(edited bool, check func(*schedule.Candidates) error) {
		if edited {
			checks = append(checks, check)
		}
	}
	add(!unknown["hosts"] && !slices.Equal(was.Hosts, desired.Hosts), func(own *schedule.Candidates) error { return schedule.CheckHosts(own.Listing, desired.Hosts) })
	add(was.Pool != desired.Pool, func(own *schedule.Candidates) error { return own.RequirePool(ctx, desired.Pool) })
	add(desired.MemoryMiB > was.MemoryMiB, func(own *schedule.Candidates) error { return checkMemory(ctx, own, before, desired) })
	add(!maps.Equal(was.DataDisks, desired.DataDisks), func(own *schedule.Candidates) error { return own.RequireDataStorage(desired) })
	add(!unknown["networks"] && !before.Record.Imported && !slices.Equal(before.Record.Applied.Networks, desired.Networks) && !slices.Equal(was.Networks, desired.Networks),
		func(own *schedule.Candidates) error { return c.checkEditedNetworks(ctx, own, before, desired) })
	errs := []error{c.checkHardwareEdit(ctx, before, desired, unknown)}
	for _, check := range checks {
		listing, err := c.inventory.Listing(ctx)
		if err != nil {
			return err
		}
		errs = append(errs, check(schedule.OnlyHost(c.inventory, listing, before.Host)))
	}
	return errors.Join(errs...)
}

// checkMemory refuses a size at which the VM could not start again, and warns of overbooking.
func checkMemory(ctx context.Context, candidates *schedule.Candidates, before state.Node, desired spec.Node) error {
	if len(candidates.All) == 0 {
		return nil
	}
	if _, _, err := candidates.Choose(nil, desired); err != nil {
		return err
	}
	others := slices.DeleteFunc(inventory.ListedGuests(candidates.Listing), func(guest inventory.Guest) bool { return guest.ID == before.ID })
	_, _, err := candidates.Choose(others, desired)
	return warnInstead(ctx, err)
}

// warnOfUnknownData warns that the record was lost, and with it the digest that write-only data is compared with.
func warnOfUnknownData(ctx context.Context, r state.Record, desired spec.Node) {
	if !r.Recovered || r.Template == "" || r.Revision != "" {
		return
	}
	for _, d := range []spec.Document{desired.CloudInit.UserData, desired.CloudInit.VendorData} {
		if d.Text != "" && strings.HasSuffix(d.Attribute, "_wo") {
			problem.Warn(ctx, problem.At("cloud_init", "Edits of the write-only data of "+desired.Name+" cannot be seen",
				"An interrupted apply lost the record of what the node was built from. Its next update takes the data as it then is for that. "+
					"Set cloud_init.revision and apply. If the data has changed since the node was built, then change the revision and apply again."))
			return
		}
	}
}

// checkVNetChange refuses an edit of the node that its VNet rules out, and warns of a change to the VNet that cuts
// the node off.
func (c *Checker) checkVNetChange(ctx context.Context, before state.Node, desired spec.Node, unknown spec.Unknown) error {
	if unknown["networks"] {
		return nil
	}
	var errs []error
	nicsEdited, dnsEdited := !slices.Equal(before.Record.Applied.Networks, desired.Networks), !reflect.DeepEqual(before.Spec.DNS, desired.DNS)
	for i, n := range desired.Networks {
		network, managed := c.inventory.Plan.VNet(n.Bridge)
		if (nicsEdited || dnsEdited) && !before.Record.Imported {
			network, managed = c.inventory.ManagedVNet(ctx, before.Host, n.Bridge)
		}
		if !managed {
			continue
		}
		if err := schedule.CheckNIC(network, desired, i, n.Bridge); nicsEdited && !before.Record.Imported {
			errs = append(errs, err)
		} else {
			errs = append(errs, warnInstead(ctx, err))
		}
		if dnsEdited && !before.Record.Imported {
			errs = append(errs, schedule.CheckResolver(desired, i, n.Bridge, unknown))
		}
		if !network.Reaches(before.Host) {
			problem.Warn(ctx, problem.At(spec.NetworkAttribute(i, "bridge"), desired.Name+" is on a host outside the network "+n.Bridge,
				"VM %d has no network on %s. Migrate it to one of %s, or keep the host in the network's hosts.", before.ID, before.Host, problem.Choices(network.Hosts)))
		}
	}
	return errors.Join(errs...)
}
