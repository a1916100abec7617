package schedule

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/client/proxmox"
	"terraform-provider-pve/internal/node/spec"
	"terraform-provider-pve/internal/pve/permission"
)

func (cs *Candidates) requireBootStorage(desired spec.Node) error {
	if err := cs.requireStorage("storage", "images", func(candidate *Candidate) string { return candidate.BootStorageName(desired) }); err != nil {
		return err
	}
	for _, candidate := range cs.Eligible() {
		candidate.Storage, _ = cs.Listing.Storage(candidate.BootStorageName(desired), candidate.Host.Name)
	}
	return nil
}

// RequireDataStorage rules out the hosts that lack the storage of a data disk.
func (cs *Candidates) RequireDataStorage(desired spec.Node) error {
	for _, name := range slices.Sorted(maps.Keys(desired.DataDisks)) {
		if storage := desired.DataDisks[name].Storage; storage != "" {
			if err := cs.requireStorage(spec.DataDiskAttribute(name, "storage"), "images", always(storage)); err != nil {
				return err
			}
		}
	}
	return nil
}

func always(name string) func(*Candidate) string { return func(*Candidate) string { return name } }

// requireStorage keeps the node to the hosts where a storage is up and takes a content type.
func (cs *Candidates) requireStorage(attribute, content string, nameAt func(*Candidate) string) error {
	eligible := cs.Eligible()
	for _, candidate := range eligible {
		name := nameAt(candidate)
		storage, known := cs.Listing.Storage(name, "")
		if !known {
			return problem.At(attribute, "Unknown storage "+name,
				"No storage has that name, or these credentials lack Datastore.Audit on it. Set %s to one of: %s.", attribute, cs.storagesFor(content))
		}
		if !storage.Holds(content) {
			return cs.wrongContent(attribute, storage, content)
		}
	}
	nowhere := cs.Exclude(func(candidate *Candidate) string {
		if storage, _ := cs.Listing.Storage(nameAt(candidate), candidate.Host.Name); !storage.Available {
			return "storage " + nameAt(candidate) + " is not available"
		}
		return ""
	})
	if nowhere {
		name := nameAt(eligible[0])
		others := slices.DeleteFunc(cs.Listing.StoragesHolding(content), func(other string) bool { return other == name })
		return problem.At(attribute, "Storage "+name+" is on no allowed host",
			"It is missing or down on %s. Add a host that has it to hosts, or set %s to another of: %s.", HostNames(eligible), attribute, problem.Choices(others))
	}
	return nil
}

func (cs *Candidates) storagesFor(content string) string {
	return problem.Choices(cs.Listing.StoragesHolding(content))
}

func (cs *Candidates) wrongContent(attribute string, storage proxmox.Storage, content string) error {
	if storage.CanHold(content) {
		return permission.MissingContent(attribute, storage, content, cs.Listing.StoragesHolding(content))
	}
	return problem.At(attribute, fmt.Sprintf("Storage %s does not take %s content", storage.Name, content),
		"No %s storage can. Set %s to one of: %s.", storage.Type, attribute, cs.storagesFor(content))
}

// requireSeedStorage finds on each host a storage for the cloud-init upload or the snippets.
func (cs *Candidates) requireSeedStorage(c spec.CloudInit) error {
	const attribute = "cloud_init.storage"
	if storage, _, ok := strings.Cut(c.UserDataVolume, ":"); ok {
		if err := cs.requireStorage("cloud_init.user_data_volume", "snippets", always(storage)); err != nil {
			return err
		}
	}
	content := map[spec.Delivery]string{spec.ByDisk: "import", spec.BySnippet: "snippets"}[c.DeliveredBy()]
	eligible := cs.Eligible()
	if content == "" || len(eligible) == 0 {
		return nil
	}
	// One name serves every host, since the snippets must follow the VM wherever it starts.
	name := SeedStorage(cs.Listing, c, eligible[0].Host.Name, content)
	if name == "" {
		return problem.At(attribute, "No storage can take the cloud-init data",
			"It needs a file storage with %s content, and none is visible. Grant Datastore.Audit on one, such as /storage/local.", content)
	}
	if err := cs.requireStorage(attribute, content, always(name)); err != nil {
		return err
	}
	for _, candidate := range cs.Eligible() {
		candidate.SeedStorage, _ = cs.Listing.Storage(name, candidate.Host.Name)
	}
	return nil
}

// SeedStorage returns the configured storage for the seed, or else one of the host's that takes the content type.
func SeedStorage(listing *proxmox.Listing, c spec.CloudInit, host, content string) string {
	return cmp.Or(c.Storage, listing.FileStorage(host, content))
}
