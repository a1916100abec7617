package schedule

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"terraform-provider-pve/internal/base/lists"
	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/client/proxmox"
	"terraform-provider-pve/internal/node/spec"
	"terraform-provider-pve/internal/pve/permission"
)

// require rules out the hosts that lack something that the node needs.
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
	check(noTemplate || unknown["cores"] || unknown["memory_mib"], func() error { return cs.requireFitTemplate(desired) })
	check(noTemplate, func() error { return cs.requireClone(desired) })
	check(noTemplate || unknown["storage"], func() error { return cs.requireTransfer(desired) })
	check(unknown["data_disks"], func() error { return cs.RequireDataStorage(desired) })
	check(unknown["networks"] || noTemplate && desired.Networks == nil, func() error { return cs.requireBridges(ctx, desired) })
	check(unknown["networks"] || noTemplate && desired.Networks == nil, func() error { return cs.requireVNets(ctx, desired, unknown) })
	check(unknown.HidesDevices() || cs.diskOnly, func() error { return cs.RequireMappings(ctx, desired) })
	cloudInit, known := desired.CloudInit.AssumingUnknownData(unknown)
	assumed := desired
	assumed.CloudInit = cloudInit
	check(!known, func() error { return cs.requireSeedStorage(cloudInit) })
	check(noTemplate || !known, func() error { return cs.requireFiles(ctx, assumed) })
	check(unknown["cores"] || cs.diskOnly, func() error { return cs.RequireCores(desired) })
	check(false, func() error { return cs.RequirePool(ctx, desired.Pool) })
	return errors.Join(errs...)
}

// CheckHosts refuses an allowed host that the cluster does not have.
func CheckHosts(listing *proxmox.Listing, allowed []string) error {
	known := listing.HostNames()
	for _, name := range allowed {
		if !slices.Contains(known, name) {
			return problem.At("hosts", "Unknown host "+name, "The cluster has no such host. Choose from: %s.", problem.Choices(known))
		}
	}
	return nil
}

// RequireCores rules out the hosts with too few CPUs, on which Proxmox would not start the VM.
func (cs *Candidates) RequireCores(desired spec.Node) error {
	most, fix := 0, ""
	nowhere := cs.Exclude(func(candidate *Candidate) string {
		most = max(most, candidate.Host.CPUs)
		needed := candidate.result.MaxCPUs()
		pinned := spec.CPUSet(candidate.result["affinity"])
		if last := min(len(pinned), candidate.result.VCPUs()) - 1; last >= 0 && pinned[last] >= max(needed, candidate.Host.CPUs) {
			needed, fix = pinned[last]+1, "The affinity of the VM or its template names a CPU beyond that. Change it as root, with qm set."
		}
		if candidate.Host.CPUs > 0 && needed > candidate.Host.CPUs {
			candidate.inherited = needed != desired.Cores
			return fmt.Sprintf("has only %d CPUs, and the VM needs %d", candidate.Host.CPUs, needed)
		}
		return ""
	})
	if nowhere {
		return problem.At("cores", "No allowed host has the CPUs for "+desired.Name, "The largest has %d. %s", most, cmp.Or(fix, fmt.Sprintf("Set cores to %d or fewer.", most)))
	}
	return nil
}

// RequirePool refuses a pool that neither exists nor is planned.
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

// HostNames lists the candidates' hosts for a message.
func HostNames(candidates []*Candidate) string {
	return strings.Join(lists.Map(candidates, func(candidate *Candidate) string { return candidate.Host.Name }), ", ")
}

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
				"No storage has that name, or these credentials lack Datastore.Audit on it. Set %s to one of: %s.", attribute, problem.Choices(cs.Listing.StoragesHolding(content)))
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

func (cs *Candidates) wrongContent(attribute string, storage proxmox.Storage, content string) error {
	if storage.CanHold(content) {
		return permission.MissingContent(attribute, storage, content, cs.Listing.StoragesHolding(content))
	}
	return problem.At(attribute, fmt.Sprintf("Storage %s does not take %s content", storage.Name, content),
		"No %s storage can. Set %s to one of: %s.", storage.Type, attribute, problem.Choices(cs.Listing.StoragesHolding(content)))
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
