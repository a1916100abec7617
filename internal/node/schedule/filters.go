package schedule

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/client/proxmox"
	"terraform-provider-pve/internal/node/spec"
	"terraform-provider-pve/internal/pve/inventory"
)

// require narrows a survey to the hosts that have all that the node needs.
func (cs *Candidates) require(ctx context.Context, desired spec.Node, unknown spec.Unknown) error {
	var errs []error
	// Each requirement is judged alone, so that one plan reports them all.
	check := func(skip bool, requirement func() error) {
		if skip {
			return
		}
		before := slices.Clone(cs.All)
		if err := requirement(); err != nil {
			errs, cs.All = append(errs, err), before
		}
	}
	noTemplate := unknown["template"]
	check(unknown["storage"] || noTemplate && desired.Storage == "", func() error { return cs.requireBootStorage(desired) })
	check(noTemplate, func() error { return cs.requireClone(desired) })
	check(noTemplate || unknown["storage"], func() error { return cs.requireTransfer(desired) })
	check(unknown["data_disks"], func() error { return cs.RequireDataStorage(desired) })
	check(unknown["networks"] || noTemplate && desired.Networks == nil, func() error { return cs.requireBridges(ctx, desired) })
	check(unknown["networks"] || noTemplate && desired.Networks == nil, func() error { return cs.requireVNets(ctx, desired, unknown) })
	check(unknown["pci_mappings"], func() error { return cs.RequireMappings(ctx, desired) })
	cloudInit, known := desired.CloudInit.AssumingUnknownData(unknown)
	check(!known, func() error { return cs.requireSeedStorage(cloudInit) })
	check(false, func() error { return cs.RequireCores(desired) })
	check(false, func() error { return cs.RequirePool(ctx, desired.Pool) })
	return errors.Join(errs...)
}

func CheckHosts(listing *proxmox.Listing, allowed []string) error {
	known := listing.HostNames()
	for _, name := range allowed {
		if !slices.Contains(known, name) {
			return problem.At("hosts", "Unknown host "+name, "The cluster has no such host. Choose from: %s.", problem.Choices(known))
		}
	}
	return nil
}

func (cs *Candidates) requireClone(desired spec.Node) error {
	for _, candidate := range cs.Eligible() {
		disk, _ := proxmox.BootDisk(candidate.Template.Settings, candidate.Template.ID)
		storage, _ := cs.Listing.Storage(disk.Storage(), "")
		switch {
		case desired.DiskMiB != 0 && desired.DiskMiB < disk.SizeMiB():
			return problem.At("disk_gib", "The disk of "+desired.Name+" cannot be smaller than the template's",
				"Template %d has %g GiB. Set disk_gib to %[2]g or more.", candidate.Template.ID, spec.GiB(disk.SizeMiB()))
		case !desired.LinkedClone:
		case desired.Storage != "" && desired.Storage != disk.Storage():
			return problem.At("storage", "A linked clone stays on its template's storage",
				"Template %d is on %s. Remove storage, or remove linked_clone.", candidate.Template.ID, disk.Storage())
		case !storage.CanLink():
			return problem.At("linked_clone", "Storage "+storage.Name+" cannot hold linked clones",
				"Proxmox cannot link on %s storage. Remove linked_clone.", storage.Type)
		}
	}
	if cs.Exclude(func(candidate *Candidate) string { return candidate.WhyCannotMigrate(desired) }) {
		return problem.At("hosts", desired.Name+" cannot leave its template's host",
			"On %s: %s. Allow the template's host, or put the template on shared storage.", cs.All[0].Host.Name, cs.All[0].whyNot)
	}
	return nil
}

// WhyCannotMigrate says what keeps a clone from migrating to a site.
func (c *Candidate) WhyCannotMigrate(desired spec.Node) string {
	t := c.Template
	if t.Host == c.Host.Name {
		return ""
	}
	for _, drive := range t.Settings.Drives() {
		switch {
		case !inventory.OnLocalStorage(c.Listing, drive):
		case drive.Owner() == 0:
			return fmt.Sprintf("the template's %s is %s, which only %s has", drive.Slot, drive.Volume(), t.Host)
		case desired.LinkedClone && !drive.IsCloudInit():
			return fmt.Sprintf("with linked_clone the node depends on %s of %s", drive.Storage(), t.Host)
		}
	}
	return ""
}

func (cs *Candidates) RequireMappings(ctx context.Context, desired spec.Node) error {
	if len(desired.PCIMappings) == 0 {
		return nil
	}
	mappings, err := cs.Inventory.PCIMappings(ctx)
	if err != nil {
		return err
	}
	for i, name := range desired.PCIMappings {
		mapping := mappings[name]
		nowhere := cs.Exclude(func(candidate *Candidate) string {
			count := mapping.Devices[candidate.Host.Name]
			if count == 0 {
				return "has no device for the mapping " + name
			}
			if !mapping.Mediated {
				candidate.devices[name] = count
			}
			return ""
		})
		if nowhere {
			return problem.At(fmt.Sprintf("pci_mappings[%d]", i), "No allowed host has the mapping "+name,
				"Add it under Datacenter, Resource Mappings, and grant Mapping.Use on /mapping/pci/%s. The mappings are: %s.",
				name, problem.Choices(slices.Collect(maps.Keys(mappings))))
		}
	}
	return nil
}

// RequireCores follows Proxmox, which will not start a VM with more CPUs than its host has.
func (cs *Candidates) RequireCores(desired spec.Node) error {
	most := 0
	nowhere := cs.Exclude(func(candidate *Candidate) string {
		most = max(most, candidate.Host.CPUs)
		if candidate.Host.CPUs > 0 && desired.Cores > candidate.Host.CPUs {
			return fmt.Sprintf("has only %d CPUs", candidate.Host.CPUs)
		}
		return ""
	})
	if nowhere {
		return problem.At("cores", "No allowed host has the CPUs for "+desired.Name, "The largest has %d. Set cores to %[1]d or fewer.", most)
	}
	return nil
}

func (cs *Candidates) RequirePool(ctx context.Context, name string) error {
	if name == "" || slices.Contains(cs.Listing.Pools, name) || cs.Inventory.Plan.HasPool(name) {
		return nil
	}
	if absent, err := cs.Inventory.PoolAbsent(ctx, name); err != nil || !absent {
		return err
	}
	cs.Inventory.ForgetPool(name)
	return problem.At("pool", "Unknown pool "+name,
		"Add a pve_pool and set pool to its name attribute, or run `pveum pool add %s`. The pools are: %s.", name, problem.Choices(cs.Listing.Pools))
}

func HostNames(candidates []*Candidate) string {
	names := make([]string, len(candidates))
	for i, candidate := range candidates {
		names[i] = candidate.Host.Name
	}
	return strings.Join(names, ", ")
}
