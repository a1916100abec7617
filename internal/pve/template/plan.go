package template

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/client/proxmox"
	"terraform-provider-pve/internal/pve/image"
	"terraform-provider-pve/internal/pve/inventory"
	"terraform-provider-pve/internal/pve/mark"
	"terraform-provider-pve/internal/pve/permission"
)

// Work is what an apply would do.
type Work struct {
	// Builds tells that copies are to be made, and Any that something is to be done at all.
	Builds, Any bool
	// Withdraws tells that a copy which nodes would now find by the ref is to go.
	Withdraws bool
	Needs     []permission.Need
	Outcome   inventory.PlannedTemplate
}

// Plan checks a spec against Proxmox. It does not refuse a name that is taken, because the same plan may be about
// to free it. If a storage cannot be seen, it returns the privileges that would show it together with the error.
func Plan(ctx context.Context, api *proxmox.Client, spec Spec, state State) (Work, error) {
	e, err := findExisting(ctx, api, spec.Name, state)
	if err != nil {
		return Work{}, err
	}
	p, err := e.planCopies(ctx, spec)
	if err != nil {
		return Work{Needs: e.unseenStorageNeeds(spec)}, err
	}
	w := Work{Builds: len(p.missing) > 0, Any: len(p.missing) > 0}
	if w.Outcome = p.outcome(); w.Builds {
		if w.Needs, err = p.buildNeeds(ctx); err != nil {
			return w, err
		}
	}
	for _, c := range p.keep {
		changes := p.adjustments(c, state.Owner)
		w.add(len(changes) > 0, permission.MarkTemplate.On(c.paths()...))
		w.add(changes["net0"] != "", permission.AttachTemplate.On(c.paths()...), spec.bridgeNeed())
		w.add(spec.Pool != "" && c.pool != spec.Pool, permission.MoveTemplate.On("/pool/"+spec.Pool))
	}
	for _, c := range p.spare {
		w.Withdraws = w.Withdraws || c.answersTo(spec.Content)
		due := c.mark.Stage != mark.Retired || !c.mark.Hidden && !p.inUse(ctx, c)
		w.add(due, permission.MarkTemplate.On(c.paths()...), permission.DestroyTemplate.On(c.paths()...))
	}
	return w, nil
}

func (p *copyPlan) outcome() (o inventory.PlannedTemplate) {
	for _, c := range p.keep {
		o.Copies = append(o.Copies, inventory.Template{VM: c.VM, Settings: c.settings})
	}
	for _, host := range p.missing {
		settings := p.spec.hardware()
		disks := fmt.Sprintf("%s:base-%d-disk-", p.spec.Storage, inventory.UnbuiltID)
		settings[bootSlot] = disks + "0"
		p.spec.Firmware.addUnbuiltDrives(settings, disks)
		settings[p.spec.Firmware.cloudInitSlot()] = fmt.Sprintf("%s:vm-%d-cloudinit,media=cdrom", p.spec.Storage, inventory.UnbuiltID)
		if files, _ := p.fileStorage(host); p.spec.Image.IsISO() && files.Name != "" {
			settings[isoSlot] = files.Name + ":iso/" + p.spec.filename(image.ISO) + ",media=cdrom"
		}
		o.Copies = append(o.Copies, inventory.Template{VM: proxmox.VM{Host: host, ID: inventory.UnbuiltID}, Settings: settings})
		o.CloneNeeds = []permission.Need{permission.CloneTemplate.On(permission.VMPaths(p.spec.Pool, 0)...)}
	}
	return o
}

func (w *Work) add(due bool, needs ...permission.Need) {
	if due {
		w.Any, w.Needs = true, append(w.Needs, needs...)
	}
}

func (c replica) paths() []string { return permission.VMPaths(c.pool, c.ID) }

// DestroyNeeds returns what destroying a template takes.
func DestroyNeeds(state State, pool string) (needs []permission.Need) {
	for _, id := range state.IDs {
		needs = append(needs, permission.DestroyTemplate.On(permission.VMPaths(pool, id)...))
	}
	return needs
}

func (p *copyPlan) buildNeeds(ctx context.Context) ([]permission.Need, error) {
	spec, vms := p.spec, permission.VMPaths(p.spec.Pool, 0)
	needs := []permission.Need{
		permission.BuildTemplate.On(vms...), permission.StoreTemplate.On("/storage/" + spec.Storage), spec.bridgeNeed(),
	}
	fetching := p.missing
	if _, ok := p.source(slices.Concat(p.keep, p.spare)); ok {
		fetching = nil
	} else if !spec.Image.IsISO() {
		fetching = p.missing[:1]
	}
	if len(fetching) < len(p.missing) {
		needs = append(needs, permission.CopyTemplate.On(vms...))
	}
	var diskErr, fileErr error
	if disks, _ := p.listing.Storage(spec.Storage, ""); !disks.Holds("images") {
		diskErr = permission.MissingContent("storage", disks, "images", p.listing.StoragesHolding("images"))
	}
	for _, host := range fetching {
		storage, err := p.fileStorage(host)
		if err != nil {
			needs, fileErr = append(needs, p.unseenStorageNeeds(spec)...), cmp.Or(fileErr, err)
		}
		if storage.Name != "" {
			needs = append(needs, permission.StoreImage.On("/storage/"+storage.Name))
		}
		if !spec.fetchedByProvider() {
			needs = append(needs, permission.DownloadImage.On("/nodes/"+host, "/"))
		}
		if spec.Prepare != nil {
			needs = append(needs, permission.PrepareTemplate.On(vms...))
		}
		spec.warnOfImage(ctx)
	}
	return needs, errors.Join(diskErr, fileErr)
}

// unseenStorageNeeds assumes that a missing storage is one that the credentials may not audit. If none is visible
// for the image, it assumes local, which every host starts with.
func (e *existing) unseenStorageNeeds(spec Spec) (needs []permission.Need) {
	if _, seen := e.listing.Storage(spec.Storage, ""); !seen {
		needs = append(needs, permission.StoreTemplate.On("/storage/"+spec.Storage), spec.bridgeNeed())
	}
	files := cmp.Or(spec.ImageStorage, "local")
	if _, seen := e.listing.Storage(files, ""); !seen && (spec.ImageStorage != "" || len(e.listing.StoragesHolding(spec.fileContent())) == 0) {
		needs = append(needs, permission.StoreImage.On("/storage/"+files))
	}
	return needs
}

func (s Spec) warnOfImage(ctx context.Context) {
	if s.Image.URL != nil && s.Image.Checksum.IsZero() && s.Image.List == nil {
		problem.Warn(ctx, problem.At("image.checksum", "The image of "+s.Name+" is not verified",
			"Whatever the URL serves is used, and a new file there goes unnoticed. Set image.checksum."))
	}
	if _, err := os.Stat(s.Image.Path); s.Image.URL == nil && err != nil {
		problem.Warn(ctx, problem.At("image.path", "The image of "+s.Name+" is not there yet", "%w. Unless this apply makes the file, correct image.path.", err))
	}
}

func (s Spec) bridgeNeed() permission.Need {
	return permission.BridgeTemplate.OnBridge(s.bridge(), s.VLAN)
}

// copyPlan compares the copies that exist with those that are wanted.
type copyPlan struct {
	*existing
	spec Spec
	// keep are copies of the wanted content in a wanted place, and spare is the rest.
	keep, spare []replica
	// keepUnreachable are current copies that are out of reach, by host.
	keepUnreachable map[string]int
	// missing are the hosts to build on.
	missing []string
	// expectFilesLeft is set by an apply that has yet to delete files.
	expectFilesLeft bool
}

func (e *existing) planCopies(ctx context.Context, spec Spec) (*copyPlan, error) {
	p := &copyPlan{existing: e, spec: spec, keepUnreachable: map[string]int{}}
	hosts, err := p.hosts(ctx)
	if err != nil {
		return nil, err
	}
	once := p.buildsOnce(hosts)
	served := func(host string) bool {
		hasOwn := p.keepUnreachable[host] != 0 || slices.ContainsFunc(p.keep, func(c replica) bool { return c.Host == host })
		return hasOwn || once && len(p.keep)+len(p.keepUnreachable) > 0
	}
	// The mark of a copy that is out of reach cannot be read, so only the state can vouch for it.
	unchanged := e.state.Content == spec.Content && (spec.Image.Checksum.IsZero() || spec.Image.Checksum == e.state.Checksum)
	for host, id := range e.state.IDs {
		// A host that is down may not list its storages.
		if slices.Contains(e.unreachable, id) && unchanged && (len(spec.Hosts) == 0 || slices.Contains(spec.Hosts, host)) {
			p.keepUnreachable[host] = id
		}
	}
	// Of two equal copies, the one in use stays.
	rank := map[mark.Stage]int{mark.Ready: 0, mark.Retired: 1, mark.Unfinished: 2}
	for _, c := range slices.SortedStableFunc(slices.Values(e.own), func(a, b replica) int { return cmp.Compare(rank[a.mark.Stage], rank[b.mark.Stage]) }) {
		if p.hasContent(c) && c.drive(bootSlot).Storage() == spec.Storage && slices.Contains(hosts, c.Host) && !served(c.Host) {
			p.keep = append(p.keep, c)
		} else {
			p.spare = append(p.spare, c)
		}
	}
	for _, host := range hosts {
		if !served(host) && (!once || len(p.missing) == 0) && p.answers(ctx, host) {
			p.missing = append(p.missing, host)
		}
	}
	return p, nil
}

// answers asks a host itself, since one that has just died is still listed as online.
func (p *copyPlan) answers(ctx context.Context, host string) bool {
	if _, err := p.api.Bridges(ctx, host); !proxmox.IsHostDown(err) {
		return true
	}
	problem.Warn(ctx, problem.At("hosts", "The template "+p.spec.Name+" cannot be built on "+host,
		"The host does not answer. If it needs a copy, a later apply builds that."))
	return false
}

func (p *copyPlan) hasContent(c replica) bool {
	return c.converted() && p.spec.accepts(c.mark)
}

// hosts returns the allowed hosts that are up and have the storage.
func (p *copyPlan) hosts(ctx context.Context) ([]string, error) {
	spec := p.spec
	all, storages := p.listing.HostNames(), p.listing.StoragesHolding("images")
	if disks, seen := p.listing.Storage(spec.Storage, ""); !seen || !disks.CanHold("images") {
		return nil, problem.At("storage", "No storage "+spec.Storage+" holds VM disks",
			"It does not exist, is of a type that cannot, or these credentials lack Datastore.Audit on it. Set storage to one of: %s.", problem.Choices(storages))
	}
	for _, host := range spec.Hosts {
		if !slices.Contains(all, host) {
			return nil, problem.At("hosts", "Unknown host "+host, "Choose among: %s.", problem.Choices(all))
		}
	}
	var usable []string
	for _, host := range all {
		storage, _ := p.listing.Storage(spec.Storage, host)
		switch {
		case len(spec.Hosts) > 0 && !slices.Contains(spec.Hosts, host):
		case p.listing.Online(host) && storage.Available:
			usable = append(usable, host)
		case len(spec.Hosts) > 0:
			problem.Warn(ctx, problem.At("hosts", "The template "+spec.Name+" cannot be built on "+host,
				"The host is down, or %s is not available there. A later apply builds the copy once it is.", spec.Storage))
		}
	}
	return usable, nil
}

// buildsOnce tells whether one copy serves all hosts. A boot ISO stays attached, so it must be shared too.
func (p *copyPlan) buildsOnce(hosts []string) bool {
	storage, _ := p.listing.Storage(p.spec.Storage, "")
	if !storage.Shared || !p.spec.Image.IsISO() || len(hosts) == 0 {
		return storage.Shared
	}
	files, _ := p.fileStorage(hosts[0])
	return files.Shared
}

// fileStorage chooses where a host puts the image. A disk image, which is deleted after its import, goes to a
// local storage, and an ISO to a shared one. A storage that only lacks the content type is returned together with
// the error that says so.
func (p *copyPlan) fileStorage(host string) (proxmox.Storage, error) {
	content := p.spec.fileContent()
	var best proxmox.Storage
	var able []string
	for _, storage := range p.listing.Storages {
		if storage.Host != host || !storage.Available || !storage.Holds(content) {
			continue
		}
		able = append(able, storage.Name)
		better := best.Name == "" || best.Shared != storage.Shared && storage.Shared == p.spec.Image.IsISO()
		if storage.Name == p.spec.ImageStorage || p.spec.ImageStorage == "" && better {
			best = storage
		}
	}
	if best.Name != "" {
		return best, nil
	}
	candidate, _ := p.listing.Storage(cmp.Or(p.spec.ImageStorage, p.listing.FileStorage(host, content)), host)
	if candidate.Available && candidate.CanHold(content) {
		return candidate, permission.MissingContent("image_storage", candidate, content, able)
	}
	return best, problem.At("image_storage", "No storage on "+host+" takes the image",
		"It needs a file storage for the content type %s, and Datastore.Audit on that. Set image_storage to one of: %s.", content, problem.Choices(able))
}

// source returns a copy that can be cloned onto the wanted storage, which saves a download and a
// preparation and gives every host the same bytes. A VM with a local ISO cannot migrate.
func (p *copyPlan) source(copies []replica) (replica, bool) {
	for _, c := range copies {
		storage, _ := p.listing.Storage(p.spec.Storage, c.Host)
		if p.hasContent(c) && storage.Available && !p.spec.Image.IsISO() && !storage.BlocksOfflineMigration(c.drive(bootSlot)) {
			return c, true
		}
	}
	return replica{}, false
}

// adjustments returns the settings that a kept copy lacks, of those that change in place.
func (p *copyPlan) adjustments(c replica, owner string) proxmox.Settings {
	want := proxmox.Settings{}
	mk := mark.Template{
		ID: c.ID, Name: p.spec.Name, Content: p.spec.Content, Owner: owner, Stage: mark.Ready, Pool: p.spec.Pool,
		Inputs: c.mark.Inputs, OrphanedFiles: p.expectFilesLeft, Uploads: p.uploadsLeft,
	}
	if mk != c.mark {
		want["description"] = mk.Description(c.settings["description"])
	}
	if c.settings["name"] != p.spec.Name {
		want["name"] = p.spec.Name
	}
	if nic := c.settings.NIC(0); nic.Properties == nil {
		want["net0"] = p.spec.hardware()["net0"]
	} else if nic.Properties.Get("bridge") != p.spec.bridge() || nic.VLAN() != p.spec.VLAN {
		want["net0"] = p.spec.attach(nic.Properties)
	}
	return want
}
