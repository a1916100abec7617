package inventory

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"terraform-provider-pve/internal/base/cache"
	"terraform-provider-pve/internal/base/lists"
	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/client/proxmox"
	"terraform-provider-pve/internal/pve/mark"
)

// Template is one copy of a template. There may be one on each host's local storage.
type Template struct {
	proxmox.VM
	Settings proxmox.Settings
}

// Fingerprint tells a template from one made later with its name or id.
func (t Template) Fingerprint() string {
	if mk, ok := mark.ReadTemplate(t.Settings["description"], t.ID); ok {
		return contentFingerprint(mk.Content)
	}
	return fmt.Sprintf("%d/%s/%s", t.ID, t.Settings.UUID(), t.Settings.Properties("meta").Get("ctime"))
}

// contentFingerprint is the same for every copy of a built template, under any name.
func contentFingerprint(content string) string { return "content/" + content }

// Shared tells whether every host can reach all of the template's volumes.
func (t Template) Shared(listing *proxmox.Listing) bool {
	return !slices.ContainsFunc(t.Settings.Drives(), func(d proxmox.Drive) bool { return OnLocalStorage(listing, d) })
}

// BootDisk returns the disk that a clone will boot from.
func (t Template) BootDisk() proxmox.Drive {
	disk, _ := proxmox.BootDisk(t.Settings, t.ID)
	return disk
}

// LinksOn tells whether a host can have a linked clone of the template, which takes no copy.
func (t Template) LinksOn(listing *proxmox.Listing, host string) bool {
	storage, _ := listing.Storage(t.BootDisk().Storage(), host)
	return t.Shared(listing) && storage.Available && storage.CanLink() && t.BootDisk().IsBase()
}

// OnLocalStorage tells whether a drive's volume is on a storage that is not shared.
func OnLocalStorage(listing *proxmox.Listing, d proxmox.Drive) bool {
	storage, _ := listing.Storage(d.Storage(), "")
	return d.Storage() != "" && !storage.Shared
}

// ErrNoTemplate is the cause of the error for a template that cannot be found.
var ErrNoTemplate = errors.New("no such template")

// Templates finds the templates that nodes name.
type Templates struct {
	inventory *Inventory
	found     cache.Answers[string, []Template]
	oldClones cache.Answers[int, struct{}]
	// expected has the PlannedTemplate of each name that this plan builds or renews.
	expected sync.Map
}

// Find returns the copies of the template with a name, a ref or an id, in the order of their ids.
func (ts *Templates) Find(ctx context.Context, name string) ([]Template, error) {
	return ts.found.Get(ctx, name, func() ([]Template, error) {
		started := time.Now()
		listing, err := ts.inventory.Listing(ctx)
		if err != nil {
			return nil, err
		}
		if copies, err := ts.copies(ctx, listing, name); err == nil {
			return copies, nil
		}
		// It may have been made earlier in this run.
		if listing, err = ts.inventory.ListingSince(ctx, started); err != nil {
			return nil, err
		}
		return ts.copies(ctx, listing, name)
	})
}

// Fingerprints returns the fingerprint of each copy of a template. For one that is yet to be built it goes by the ref.
func (ts *Templates) Fingerprints(ctx context.Context, name string) ([]string, error) {
	if ts.IsPlanned(name) {
		if _, content, isRef := mark.ParseTemplateRef(name); isRef {
			return []string{contentFingerprint(content)}, nil
		}
		return nil, nil
	}
	copies, err := ts.Find(ctx, name)
	return lists.Map(copies, Template.Fingerprint), err
}

func (ts *Templates) copies(ctx context.Context, listing *proxmox.Listing, name string) ([]Template, error) {
	id, _ := strconv.Atoi(name)
	plain, _, isRef := mark.ParseTemplateRef(name)
	var copies []Template
	var miss error
	for _, guest := range listing.GuestsByID() {
		named := guest.ID == id || id == 0 && guest.Name == plain
		// A guest made in the last ten seconds is listed without its name, as is one whose host is long down.
		maybe := id == 0 && guest.Nameless() && guest.Lock != "clone" && guest.Lock != "create"
		// A renamed one is listed under its old name for as long.
		maybe = maybe || isRef && guest.Template && listing.Online(guest.Host)
		if guest.Container || !named && !maybe {
			continue
		}
		if !listing.Online(guest.Host) {
			miss = templateUnreachable(name, guest.Host)
			continue
		}
		settings, err := ts.inventory.Config(ctx, guest)
		switch {
		case proxmox.IsHostDown(err) && (named || !guest.HasStats()):
			miss = templateUnreachable(name, guest.Host)
		case IsUnreadable(err):
		case err != nil:
			return nil, err
		case guest.ID != id && !matchesName(name, guest.ID, settings):
		case !settings.IsTemplate():
			ts.inventory.ForgetConfig(guest.ID)
			miss = problem.At("template", name+" is not a template",
				"VM %[1]d is an ordinary VM. Convert it with `qm template %[1]d` on %[2]s, or name another.", guest.ID, guest.Host)
		default:
			copies = append(copies, Template{proxmox.VM{Host: guest.Host, ID: guest.ID}, settings.WithOwners(AllOwnedBy(guest.ID, settings.Drives()))})
		}
	}
	switch {
	case len(copies) > 0:
		return copies, checkCopies(listing, name, copies)
	case miss != nil:
		return nil, miss
	}
	return nil, unknownTemplate(listing, name)
}

// matchesName tells whether a template's name or ref means this VM. Of the copies that pve_k8s_template builds,
// only the ready ones count.
func matchesName(name string, id int, settings proxmox.Settings) bool {
	mk, marked := mark.ReadTemplate(settings["description"], id)
	if marked && mk.Stage != mark.Ready {
		return false
	}
	return settings["name"] == name || marked && mark.TemplateRef(mk.Name, mk.Content) == name
}

func templateUnreachable(name, host string) error {
	return Unreachable("Template "+name+" may be on a host that is down",
		"No host that answers has it. Proxmox clones only through a template's own host, so bring %[1]s back, or name a template on another. "+
			"One on shared storage can be given to a living host, by moving its file from /etc/pve/nodes/%[1]s/qemu-server to that host's folder.", host)
}

// checkCopies accepts several templates of one name only as one local copy a host.
func checkCopies(listing *proxmox.Listing, name string, copies []Template) error {
	hosts := map[string]bool{}
	var places []string
	for _, t := range copies {
		if _, ok := proxmox.BootDisk(t.Settings, t.ID); !ok {
			return problem.At("template", "Template "+name+" has no disk", "Template %d has nothing to boot from. Give it a disk, or name another.", t.ID)
		}
		if !t.Shared(listing) {
			hosts[t.Host] = true
		}
		places = append(places, fmt.Sprintf("%d on %s", t.ID, t.Host))
	}
	if len(copies) > 1 && len(hosts) < len(copies) {
		return problem.At("template", "Several templates are named "+name,
			"They are %s. Set template to the id of the one you mean.", strings.Join(places, ", "))
	}
	return nil
}

func unknownTemplate(listing *proxmox.Listing, name string) error {
	var known []string
	for _, guest := range listing.GuestsByID() {
		if guest.Template && !guest.Container {
			known = append(known, fmt.Sprintf("%s (%d)", guest.Name, guest.ID))
		}
	}
	return problem.At("template", "Unknown template "+name,
		"No template has that name or id, or these credentials lack VM.Audit on it. "+
			"Set template to one of: %s.", problem.Choices(known)).WithCause(ErrNoTemplate)
}

// AwaitEarlierClones waits, once in a run, for clones that a killed run left running. Until they end their VMs are
// unmarked or invisible, and a create would make duplicates.
func (ts *Templates) AwaitEarlierClones(ctx context.Context, name string) error {
	copies, err := ts.Find(ctx, name)
	if err != nil {
		return err
	}
	for _, t := range copies {
		_, err := ts.oldClones.Get(ctx, t.ID, func() (struct{}, error) { return struct{}{}, ts.AwaitClonesOf(ctx, t.VM) })
		if err != nil {
			return err
		}
	}
	return nil
}

// AwaitClonesOf waits for the clones of a template that are running now.
func (ts *Templates) AwaitClonesOf(ctx context.Context, template proxmox.VM) error {
	upids, err := ts.inventory.API.RunningClones(ctx, template)
	if err != nil {
		return err
	}
	for _, upid := range upids {
		if err := ts.inventory.API.Wait(ctx, upid); ctx.Err() != nil { // Whether it failed is not our concern.
			return err
		}
	}
	// One may also have ended since the plan's checks took their listing.
	ts.inventory.ForgetListing()
	return nil
}
