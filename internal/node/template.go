package node

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/client/proxmox"
	built "terraform-provider-pve/internal/pve/template"
)

// template is one copy of what `template` names. People keep one on each host's local storage.
type template struct {
	proxmox.VM
	settings proxmox.Settings
}

// fingerprint tells a template from one made later with its name or id.
func (t template) fingerprint() string {
	if mark, ok := built.ReadMark(t.settings["description"], t.ID); ok {
		return contentFingerprint(mark.Content)
	}
	return fmt.Sprintf("%d/%s/%s", t.ID, t.settings.UUID(), t.settings.Properties("meta").Get("ctime"))
}

// shared tells whether every host can reach all of the template's volumes.
func (t template) shared(listing *proxmox.Listing) bool {
	return !slices.ContainsFunc(t.settings.Drives(), func(d proxmox.Drive) bool { return onLocalStorage(listing, d) })
}

// linksOn tells whether a host can have a linked clone of the template, which takes no copy.
func (t template) linksOn(listing *proxmox.Listing, host string) bool {
	disk, _ := bootDisk(t.settings, t.ID)
	storage, _ := listing.Storage(disk.Storage(), host)
	return t.shared(listing) && storage.Available && storage.CanLink()
}

func onLocalStorage(listing *proxmox.Listing, d proxmox.Drive) bool {
	storage, _ := listing.Storage(d.Storage(), "")
	return d.Storage() != "" && !storage.Shared
}

// findTemplate returns the copies of a template, by id.
func (s *Service) findTemplate(ctx context.Context, name string) ([]template, error) {
	return s.templates.get(ctx, name, func() ([]template, error) {
		started := time.Now()
		listing, err := s.listing(ctx)
		if err != nil {
			return nil, err
		}
		if copies, err := s.templateCopies(ctx, listing, name); err == nil {
			return copies, nil
		}
		// It may have been made earlier in this run.
		if listing, err = s.listingSince(ctx, started); err != nil {
			return nil, err
		}
		return s.templateCopies(ctx, listing, name)
	})
}

func (s *Service) templateCopies(ctx context.Context, listing *proxmox.Listing, name string) ([]template, error) {
	id, _ := strconv.Atoi(name)
	plain, _, isRef := built.ParseRef(name)
	var copies []template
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
			miss = templateOutOfReach(name, guest.Host)
			continue
		}
		settings, err := s.config(ctx, guest)
		switch {
		case proxmox.IsHostDown(err) && (named || !guest.HasStats()):
			miss = templateOutOfReach(name, guest.Host)
		case outOfSight(err):
		case err != nil:
			return nil, err
		case guest.ID != id && !answersTo(name, guest.ID, settings):
		case !settings.IsTemplate():
			s.configs.forget(guest.ID)
			miss = problem.At("template", name+" is not a template",
				"VM %[1]d is an ordinary VM. Convert it with `qm template %[1]d` on %[2]s, or name another.", guest.ID, guest.Host)
		default:
			copies = append(copies, template{proxmox.VM{Host: guest.Host, ID: guest.ID}, settings})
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

func templateOutOfReach(name, host string) error {
	return outOfReach("Template "+name+" may be on a host that is down",
		"No host that answers has it. Proxmox clones only through a template's own host, so bring %[1]s back, or name a template on another. "+
			"One on shared storage can be given to a living host, by moving its file from /etc/pve/nodes/%[1]s/qemu-server to that host's folder.", host)
}

// checkCopies accepts several templates of one name only as one local copy a host.
func checkCopies(listing *proxmox.Listing, name string, copies []template) error {
	hosts := map[string]bool{}
	var places []string
	for _, t := range copies {
		if _, ok := bootDisk(t.settings, t.ID); !ok {
			return problem.At("template", "Template "+name+" has no disk", "Template %d has nothing to boot from. Give it a disk, or name another.", t.ID)
		}
		if !t.shared(listing) {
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
	p := problem.At("template", "Unknown template "+name,
		"No template has that name or id, or these credentials lack VM.Audit on it. "+
			"Set template to one of: %s.", problem.Choices(known))
	p.Cause = errNoTemplate
	return p
}

var errNoTemplate = errors.New("no such template")
