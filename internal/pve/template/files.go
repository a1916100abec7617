package template

import (
	"context"
	"slices"
	"strings"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/client/proxmox"
	"terraform-provider-pve/internal/pve/mark"
	"terraform-provider-pve/internal/pve/seedupload"
)

// file is a volume, with a host that reaches it.
type file struct{ host, volume string }

// files lists the template's files of one content type, on the storages that are in reach.
func (e *existing) files(ctx context.Context, name, content string) (found []file) {
	seen := map[string]bool{}
	for _, storage := range e.listing.Storages {
		key := storage.Name + "/" + stagingKey(storage)
		if seen[key] || !storage.Available || !storage.Holds(content) || !e.listing.Online(storage.Host) {
			continue
		}
		volumes, err := e.api.StorageFiles(ctx, storage.Host, storage.Name, content)
		seen[key] = err == nil
		for _, volume := range volumes {
			if strings.HasPrefix(volume, storage.Name+":"+content+"/"+filePrefix(name)) {
				found = append(found, file{storage.Host, volume})
			}
		}
	}
	return found
}

// orphanedISOs are the template's boot ISOs that neither these copies nor any other VM mounts.
func (e *existing) orphanedISOs(ctx context.Context, name string, copies []replica) []file {
	return slices.DeleteFunc(e.files(ctx, name, "iso"), func(f file) bool {
		return mounts(e.sharingFile(copies, f), f.volume) || e.isoInUse(ctx, f.volume, f.host)
	})
}

// sharingFile returns the copies that see the same file under its name.
func (e *existing) sharingFile(copies []replica, f file) []replica {
	name, _, _ := strings.Cut(f.volume, ":")
	storage, _ := e.listing.Storage(name, "")
	return slices.DeleteFunc(slices.Clone(copies), func(c replica) bool { return !storage.Shared && c.Host != f.host })
}

// discardFiles deletes the image, which the disk has no more need of, and what earlier runs left.
func (b *build) discardFiles(ctx context.Context) {
	mayHaveFiles := func(c replica) bool {
		return c.mark.Stage == mark.Unfinished || c.mark.OrphanedFiles || c.mark.Uploads != ""
	}
	if len(b.staged) == 0 && !slices.ContainsFunc(b.own, mayHaveFiles) {
		return
	}
	ctx, cancel := cleanupContext(ctx)
	defer cancel()
	files := b.eraseUploads(ctx, b.files(ctx, b.spec.Name, "import"))
	for _, staged := range b.staged {
		// Its storage may not have answered.
		if staged.format != "" && !b.spec.Image.IsISO() && !slices.ContainsFunc(files, func(f file) bool { return f.volume == staged.volume }) {
			files = append(files, file{staged.host, staged.volume})
		}
	}
	for _, f := range append(files, b.orphanedISOs(ctx, b.spec.Name, slices.Concat(b.keep, b.spare))...) {
		b.deleteFile(ctx, f)
	}
}

// eraseUploads erases the preparation's seeds: those that the marks list, and any among files that a killed run
// left. It returns the other files.
func (e *existing) eraseUploads(ctx context.Context, files []file) (others []file) {
	var marked []seedupload.File
	for _, c := range e.own {
		marked = append(marked, c.mark.Uploads.Files()...)
	}
	seeds := seedupload.ListOf(marked...)
	for _, f := range files {
		if strings.HasSuffix(f.volume, "_"+seedFile) {
			seeds = seeds.With(f.host, f.volume)
		} else {
			others = append(others, f)
		}
	}
	e.uploads.Erase(ctx, e.api, seeds)
	e.uploadsLeft = e.uploads.Left(seeds)
	return others
}

func (e *existing) deleteFile(ctx context.Context, f file) {
	storage, _, _ := strings.Cut(f.volume, ":")
	err := e.api.DeleteVolume(ctx, f.host, storage, f.volume)
	if err == nil {
		return
	}
	summary := f.volume + " is left on " + f.host
	if proxmox.IsForbidden(err) { // No later apply would do better.
		problem.Warn(ctx, problem.New(summary, "Nothing needs it, but deleting it takes Datastore.Allocate on /storage/%s. Run there: pvesm free %s", storage, f.volume))
		return
	}
	e.filesLeft = true
	problem.Warn(ctx, problem.New(summary, "Nothing needs it, but deleting it failed: %w\n\nApply again, or run there: pvesm free %s", err, f.volume))
}

// noteFilesLeft writes into the copies' marks whether a file is left, so that the next plan comes back for it.
func (b *build) noteFilesLeft(ctx context.Context) {
	for _, kept := range b.keep {
		c, err := b.read(ctx, kept.VM)
		if err == nil && c.mark.Owner == b.owner && c.mark.OrphanedFiles != b.filesLeft {
			c.mark.OrphanedFiles = b.filesLeft
			err = c.writeMark(ctx)
		}
		if err != nil {
			problem.Warn(ctx, problem.New("The mark of the template "+b.spec.Name+" is not up to date", "%w\n\nThe template works. Apply again.", err))
		}
	}
}
