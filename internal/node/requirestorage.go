package node

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/client/proxmox"
	"terraform-provider-pve/internal/pve/permission"
)

func (v *survey) requireBootStorage(spec Spec) error {
	if err := v.requireStorage("storage", "images", func(here *site) string { return here.bootStorage(spec) }); err != nil {
		return err
	}
	for _, here := range v.open() {
		here.storage, _ = v.listing.Storage(here.bootStorage(spec), here.host.Name)
	}
	return nil
}

func dataDiskAttribute(name, field string) string {
	return fmt.Sprintf("data_disks[%q].%s", name, field)
}

func (v *survey) requireDataStorage(spec Spec) error {
	for _, name := range slices.Sorted(maps.Keys(spec.DataDisks)) {
		if storage := spec.DataDisks[name].Storage; storage != "" {
			if err := v.requireStorage(dataDiskAttribute(name, "storage"), "images", always(storage)); err != nil {
				return err
			}
		}
	}
	return nil
}

func always(name string) func(*site) string { return func(*site) string { return name } }

// requireStorage keeps the node to the hosts where a storage is up and takes a content type.
func (v *survey) requireStorage(attribute, content string, nameAt func(*site) string) error {
	open := v.open()
	for _, here := range open {
		name := nameAt(here)
		storage, known := v.listing.Storage(name, "")
		if !known {
			return problem.At(attribute, "Unknown storage "+name,
				"No storage has that name, or these credentials lack Datastore.Audit on it. Set %s to one of: %s.", attribute, v.storagesFor(content))
		}
		if !storage.Holds(content) {
			return v.wrongContent(attribute, storage, content)
		}
	}
	nowhere := v.need(func(here *site) string {
		if storage, _ := v.listing.Storage(nameAt(here), here.host.Name); !storage.Available {
			return "storage " + nameAt(here) + " is not available"
		}
		return ""
	})
	if nowhere {
		name := nameAt(open[0])
		others := slices.DeleteFunc(v.listing.StoragesHolding(content), func(other string) bool { return other == name })
		return problem.At(attribute, "Storage "+name+" is on no allowed host",
			"It is missing or down on %s. Add a host that has it to hosts, or set %s to another of: %s.", hostNames(open), attribute, problem.Choices(others))
	}
	return nil
}

func (v *survey) storagesFor(content string) string {
	return problem.Choices(v.listing.StoragesHolding(content))
}

func (v *survey) wrongContent(attribute string, storage proxmox.Storage, content string) error {
	if storage.CanHold(content) {
		return permission.MissingContent(attribute, storage, content, v.listing.StoragesHolding(content))
	}
	return problem.At(attribute, fmt.Sprintf("Storage %s does not take %s content", storage.Name, content),
		"No %s storage can. Set %s to one of: %s.", storage.Type, attribute, v.storagesFor(content))
}

// CheckContent is for a node that lacks privileges, so that the same plan has the commands for its storages.
// What else is wrong may only follow from the privileges.
func (s *Service) CheckContent(ctx context.Context, spec Spec, unknown Unknown) error {
	quiet, _ := problem.Collect(ctx)
	_, err := s.survey(quiet, spec, s.withPlannedTemplate(spec, unknown))
	return permission.OnlyMissingContent(err)
}

// requireMedia finds on each host a storage for the cloud-init upload or the snippets.
func (v *survey) requireMedia(c CloudInit) error {
	const attribute = "cloud_init.storage"
	if storage, _, ok := strings.Cut(c.UserDataVolume, ":"); ok {
		if err := v.requireStorage("cloud_init.user_data_volume", "snippets", always(storage)); err != nil {
			return err
		}
	}
	content := map[Delivery]string{ByDisk: "import", BySnippet: "snippets"}[c.delivery()]
	open := v.open()
	if content == "" || len(open) == 0 {
		return nil
	}
	// One name serves every host, since the snippets must follow the VM wherever it starts.
	name := mediaStorage(v.listing, c, open[0].host.Name, content)
	if name == "" {
		return problem.At(attribute, "No storage can take the cloud-init data",
			"It needs a file storage with %s content, and none is visible. Grant Datastore.Audit on one, such as /storage/local.", content)
	}
	if err := v.requireStorage(attribute, content, always(name)); err != nil {
		return err
	}
	for _, here := range v.open() {
		here.media, _ = v.listing.Storage(name, here.host.Name)
	}
	return nil
}

func mediaStorage(listing *proxmox.Listing, c CloudInit, host, content string) string {
	return cmp.Or(c.Storage, listing.FileStorage(host, content))
}

// foreseen stands in for documents that are not known until apply, as a new cluster's never are.
// It reports false if the way that they will take is not known either.
func (c CloudInit) foreseen(unknown Unknown) (CloudInit, bool) {
	anyUnknown := func(members ...string) bool {
		return slices.ContainsFunc(members, func(member string) bool { return unknown["cloud_init."+member] })
	}
	if anyUnknown("user_data", "user_data_wo", "vendor_data", "vendor_data_wo", "network_data") {
		c.UserData.Text = "(known after apply)"
	}
	return c, !unknown["cloud_init"] || c.delivery() != ByProxmox && !anyUnknown("delivery", "storage", "user_data_volume")
}
