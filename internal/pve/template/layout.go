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

// layout is the copies that are wanted against those that are found.
type layout struct {
	*survey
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

func (v *survey) layOut(ctx context.Context, spec Spec) (*layout, error) {
	l := &layout{survey: v, spec: spec, keepUnreachable: map[string]int{}}
	hosts, err := l.hosts(ctx)
	if err != nil {
		return nil, err
	}
	once := l.buildsOnce(hosts)
	served := func(host string) bool {
		return once && len(l.keep)+len(l.keepUnreachable) > 0 || l.keepUnreachable[host] != 0 || slices.ContainsFunc(l.keep, func(c replica) bool { return c.Host == host })
	}
	for host, id := range v.state.IDs {
		// A host that is down may not list its storages.
		if slices.Contains(v.unreachable, id) && v.state.Content == spec.Content && (len(spec.Hosts) == 0 || slices.Contains(spec.Hosts, host)) {
			l.keepUnreachable[host] = id
		}
	}
	// Of two equal copies, the one in use stays.
	rank := map[mark.Stage]int{mark.Ready: 0, mark.Retired: 1, mark.Unfinished: 2}
	for _, c := range slices.SortedStableFunc(slices.Values(v.own), func(a, b replica) int { return cmp.Compare(rank[a.mark.Stage], rank[b.mark.Stage]) }) {
		if l.hasContent(c) && c.drive(bootSlot).Storage() == spec.Storage && slices.Contains(hosts, c.Host) && !served(c.Host) {
			l.keep = append(l.keep, c)
		} else {
			l.spare = append(l.spare, c)
		}
	}
	for _, host := range hosts {
		if !served(host) && (!once || len(l.missing) == 0) && l.answers(ctx, host) {
			l.missing = append(l.missing, host)
		}
	}
	return l, nil
}

// answers asks a host itself, since one that has just died is still listed as online.
func (l *layout) answers(ctx context.Context, host string) bool {
	if _, err := l.api.Bridges(ctx, host); !proxmox.IsHostDown(err) {
		return true
	}
	problem.Warn(ctx, problem.At("hosts", "The template "+l.spec.Name+" cannot be built on "+host,
		"The host does not answer. If it needs a copy, a later apply builds that."))
	return false
}

func (l *layout) hasContent(c replica) bool { return c.converted() && c.mark.Content == l.spec.Content }

// hosts returns the allowed hosts that are up and have the storage.
func (l *layout) hosts(ctx context.Context) ([]string, error) {
	spec := l.spec
	all, storages := l.listing.HostNames(), l.listing.StoragesHolding("images")
	if disks, seen := l.listing.Storage(spec.Storage, ""); !seen || !disks.CanHold("images") {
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
		storage, _ := l.listing.Storage(spec.Storage, host)
		switch {
		case len(spec.Hosts) > 0 && !slices.Contains(spec.Hosts, host):
		case l.listing.Online(host) && storage.Available:
			usable = append(usable, host)
		case len(spec.Hosts) > 0:
			problem.Warn(ctx, problem.At("hosts", "The template "+spec.Name+" cannot be built on "+host,
				"The host is down, or %s is not available there. A later apply builds the copy once it is.", spec.Storage))
		}
	}
	return usable, nil
}

// buildsOnce tells whether one copy serves all hosts. A boot ISO stays attached, so it must be shared too.
func (l *layout) buildsOnce(hosts []string) bool {
	storage, _ := l.listing.Storage(l.spec.Storage, "")
	if !storage.Shared || !l.spec.Image.IsISO() || len(hosts) == 0 {
		return storage.Shared
	}
	files, _ := l.fileStorage(hosts[0])
	return files.Shared
}

// fileStorage chooses where a host puts the image. Passing files go to a local storage, and an ISO to a shared one.
// One that only lacks the content type is returned beside the error that says so.
func (l *layout) fileStorage(host string) (proxmox.Storage, error) {
	content := l.spec.fileContent()
	var best proxmox.Storage
	var able []string
	for _, storage := range l.listing.Storages {
		if storage.Host != host || !storage.Available || !storage.Holds(content) {
			continue
		}
		able = append(able, storage.Name)
		better := best.Name == "" || best.Shared != storage.Shared && storage.Shared == l.spec.Image.IsISO()
		if storage.Name == l.spec.ImageStorage || l.spec.ImageStorage == "" && better {
			best = storage
		}
	}
	if best.Name != "" {
		return best, nil
	}
	candidate, _ := l.listing.Storage(cmp.Or(l.spec.ImageStorage, l.listing.FileStorage(host, content)), host)
	if candidate.Available && candidate.CanHold(content) {
		return candidate, permission.MissingContent("image_storage", candidate, content, able)
	}
	return best, problem.At("image_storage", "No storage on "+host+" takes the image",
		"It needs a file storage for the content type %s, and Datastore.Audit on that. Set image_storage to one of: %s.", content, problem.Choices(able))
}

// source returns a copy that can be cloned onto the wanted storage, which saves a download and a
// preparation and gives every host the same bytes. A VM with a local ISO cannot migrate.
func (l *layout) source(copies []replica) (replica, bool) {
	for _, c := range copies {
		storage, _ := l.listing.Storage(l.spec.Storage, c.Host)
		if l.hasContent(c) && storage.Available && !l.spec.Image.IsISO() && !storage.BlocksOfflineMigration(c.drive(bootSlot)) {
			return c, true
		}
	}
	return replica{}, false
}

// adjustments is what a kept copy lacks of the settings that change in place.
func (l *layout) adjustments(c replica, owner string) proxmox.Settings {
	want := proxmox.Settings{}
	mk := mark.Template{
		ID: c.ID, Name: l.spec.Name, Content: l.spec.Content, Owner: owner, Stage: mark.Ready, Pool: l.spec.Pool,
		OrphanedFiles: l.expectFilesLeft, Uploads: l.uploadsLeft,
	}
	if mk != c.mark {
		want["description"] = mk.Description(c.settings["description"])
	}
	if c.settings["name"] != l.spec.Name {
		want["name"] = l.spec.Name
	}
	if nic := c.settings.NIC(0); nic.Properties == nil {
		want["net0"] = l.spec.hardware()["net0"]
	} else if nic.Properties.Get("bridge") != l.spec.bridge() || nic.VLAN() != l.spec.VLAN {
		want["net0"] = l.spec.attach(nic.Properties)
	}
	return want
}
