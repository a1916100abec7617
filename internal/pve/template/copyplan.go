package template

import (
	"cmp"
	"context"
	"slices"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/client/proxmox"
	"terraform-provider-pve/internal/pve/mark"
	"terraform-provider-pve/internal/pve/permission"
)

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
	for host, id := range e.state.IDs {
		// A host that is down may not list its storages.
		if slices.Contains(e.unreachable, id) && e.state.Content == spec.Content && (len(spec.Hosts) == 0 || slices.Contains(spec.Hosts, host)) {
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
	return c.converted() && c.mark.Content == p.spec.Content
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
		OrphanedFiles: p.expectFilesLeft, Uploads: p.uploadsLeft,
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
