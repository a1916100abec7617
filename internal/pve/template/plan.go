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
	Needs       []permission.Need
	Outcome     inventory.PlannedTemplate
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
		settings[bootSlot] = fmt.Sprintf("%s:base-%d-disk-0", p.spec.Storage, inventory.UnbuiltID)
		settings["ide2"] = fmt.Sprintf("%s:vm-%d-cloudinit,media=cdrom", p.spec.Storage, inventory.UnbuiltID)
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
	if s.Image.URL != nil && s.Image.Checksum.IsZero() {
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
