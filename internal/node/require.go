package node

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/client/proxmox"
)

// require narrows a survey to the hosts that have all that the node needs.
func (s *Service) require(ctx context.Context, v *survey, spec Spec, unknown Unknown) error {
	var errs []error
	// Each requirement is judged alone, so that one plan reports them all.
	check := func(skip bool, requirement func() error) {
		if skip {
			return
		}
		before := slices.Clone(v.sites)
		if err := requirement(); err != nil {
			errs, v.sites = append(errs, err), before
		}
	}
	noTemplate := unknown["template"]
	check(unknown["storage"] || noTemplate && spec.Storage == "", func() error { return v.requireBootStorage(spec) })
	check(noTemplate, func() error { return v.requireClone(spec) })
	check(noTemplate || unknown["storage"], func() error { return v.requireTransfer(spec) })
	check(unknown["data_disks"], func() error { return v.requireDataStorage(spec) })
	check(unknown["networks"] || noTemplate && spec.Networks == nil, func() error { return s.requireBridges(ctx, v, spec) })
	check(unknown["networks"] || noTemplate && spec.Networks == nil, func() error { return s.requireVNets(ctx, v, spec, unknown) })
	check(unknown["pci_mappings"], func() error { return s.requireMappings(ctx, v, spec) })
	cloudInit, foreseen := spec.CloudInit.foreseen(unknown)
	check(!foreseen, func() error { return v.requireMedia(cloudInit) })
	check(false, func() error { return v.requireCores(spec) })
	check(false, func() error { return s.requirePool(ctx, v.listing, spec.Pool) })
	return errors.Join(errs...)
}

func checkHosts(listing *proxmox.Listing, allowed []string) error {
	known := listing.HostNames()
	for _, name := range allowed {
		if !slices.Contains(known, name) {
			return problem.At("hosts", "Unknown host "+name, "The cluster has no such host. Choose from: %s.", problem.Choices(known))
		}
	}
	return nil
}

func (v *survey) requireClone(spec Spec) error {
	for _, here := range v.open() {
		disk, _ := bootDisk(here.template.settings, here.template.ID)
		storage, _ := v.listing.Storage(disk.Storage(), "")
		switch {
		case spec.DiskMiB != 0 && spec.DiskMiB < disk.SizeMiB():
			return problem.At("disk_gib", "The disk of "+spec.Name+" cannot be smaller than the template's",
				"Template %d has %g GiB. Set disk_gib to %[2]g or more.", here.template.ID, GiB(disk.SizeMiB()))
		case !spec.LinkedClone:
		case spec.Storage != "" && spec.Storage != disk.Storage():
			return problem.At("storage", "A linked clone stays on its template's storage",
				"Template %d is on %s. Remove storage, or remove linked_clone.", here.template.ID, disk.Storage())
		case !storage.CanLink():
			return problem.At("linked_clone", "Storage "+storage.Name+" cannot hold linked clones",
				"Proxmox cannot link on %s storage. Remove linked_clone.", storage.Type)
		}
	}
	if v.need(func(here *site) string { return v.whyStuck(here, spec) }) {
		return problem.At("hosts", spec.Name+" cannot leave its template's host",
			"On %s: %s. Allow the template's host, or put the template on shared storage.", v.sites[0].host.Name, v.sites[0].obstacle)
	}
	return nil
}

// whyStuck says what keeps a clone from migrating to a site.
func (v *survey) whyStuck(here *site, spec Spec) string {
	t := here.template
	if t.Host == here.host.Name {
		return ""
	}
	for _, drive := range t.settings.Drives() {
		switch {
		case !onLocalStorage(v.listing, drive):
		case drive.Owner() == 0:
			return fmt.Sprintf("the template's %s is %s, which only %s has", drive.Slot, drive.Volume(), t.Host)
		case spec.LinkedClone && !drive.IsCloudInit():
			return fmt.Sprintf("with linked_clone the node depends on %s of %s", drive.Storage(), t.Host)
		}
	}
	return ""
}

func (s *Service) requireMappings(ctx context.Context, v *survey, spec Spec) error {
	if len(spec.PCIMappings) == 0 {
		return nil
	}
	mappings, err := s.mappings.get(ctx, struct{}{}, func() (map[string]proxmox.PCIMapping, error) { return s.api.PCIMappings(ctx) })
	if err != nil {
		return err
	}
	for i, name := range spec.PCIMappings {
		mapping := mappings[name]
		nowhere := v.need(func(here *site) string {
			count := mapping.Devices[here.host.Name]
			if count == 0 {
				return "has no device for the mapping " + name
			}
			if !mapping.Mediated {
				here.devices[name] = count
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

// requireCores follows Proxmox, which will not start a VM with more CPUs than its host has.
func (v *survey) requireCores(spec Spec) error {
	most := 0
	nowhere := v.need(func(here *site) string {
		most = max(most, here.host.CPUs)
		if here.host.CPUs > 0 && spec.Cores > here.host.CPUs {
			return fmt.Sprintf("has only %d CPUs", here.host.CPUs)
		}
		return ""
	})
	if nowhere {
		return problem.At("cores", "No allowed host has the CPUs for "+spec.Name, "The largest has %d. Set cores to %[1]d or fewer.", most)
	}
	return nil
}

func (s *Service) requirePool(ctx context.Context, listing *proxmox.Listing, name string) error {
	if name == "" || slices.Contains(listing.Pools, name) || s.planned.hasPool(name) {
		return nil
	}
	if absent, err := s.poolAbsent(ctx, name); err != nil || !absent {
		return err
	}
	s.pools.forget(name)
	return problem.At("pool", "Unknown pool "+name,
		"Add a pve_pool and set pool to its name attribute, or run `pveum pool add %s`. The pools are: %s.", name, problem.Choices(listing.Pools))
}

// poolAbsent is false for a pool that the credentials may not audit.
func (s *Service) poolAbsent(ctx context.Context, name string) (bool, error) {
	return s.pools.get(ctx, name, func() (bool, error) {
		pool, err := s.api.Pool(ctx, name)
		if proxmox.IsForbidden(err) {
			return false, nil
		}
		return pool == nil, err
	})
}

func hostNames(sites []*site) string {
	names := make([]string, len(sites))
	for i, here := range sites {
		names[i] = here.host.Name
	}
	return strings.Join(names, ", ")
}
