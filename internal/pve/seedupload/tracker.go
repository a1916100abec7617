// Package seedupload sends cloud-init images to a host's storage, and gets them off it again. Such a
// file holds secrets and every user of the host can read it, so a VM's mark lists it until it is erased.
package seedupload

import (
	"context"
	"slices"
	"strings"
	"time"

	"terraform-provider-pve/internal/base/lists"
	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/base/wait"
	"terraform-provider-pve/internal/client/proxmox"
)

// File is an image on a host's storage.
type File struct{ Host, Storage, Name string }

// Volume is the file's id in Proxmox.
func (f File) Volume() string { return proxmox.ImportVolume(f.Storage, f.Name) }

// List is files in the form in which a mark holds them: HOST/VOLUME, sorted and joined by commas.
type List string

// ListOf names each file once.
func ListOf(files ...File) List {
	items := lists.Map(files, func(f File) string { return f.Host + "/" + f.Volume() })
	slices.Sort(items)
	return List(strings.Join(slices.Compact(items), ","))
}

// With adds a volume on a host.
func (l List) With(host, volume string) List {
	return ListOf((l + List(","+host+"/"+volume)).Files()...)
}

// Files leaves out whatever is not named as the provider names its images, since people edit a VM's notes.
func (l List) Files() (files []File) {
	for item := range strings.SplitSeq(string(l), ",") {
		host, volume, _ := strings.Cut(item, "/")
		storage, name, _ := strings.Cut(volume, ":import/")
		ours := strings.HasPrefix(name, "pve-k8s_") || strings.HasPrefix(name, "pve-k8s-template_")
		if ours && host != "" && storage != "" && strings.HasSuffix(name, ".raw") && !strings.Contains(storage+name, "/") {
			files = append(files, File{host, storage, name})
		}
	}
	return files
}

// eraseLimit leaves room for a wait behind other nodes' uploads.
const eraseLimit = 2 * time.Minute

// Tracker knows what one operation has sent and erased, which a mark may not say yet. Its zero value is ready.
type Tracker struct {
	sent, erased []File
	// maybeRunning are uploads whose task may still be running, and so may write the file after it was erased.
	maybeRunning []File
}

// Left returns the files that may still exist, given those that the mark lists.
func (t *Tracker) Left(noted List) List {
	files := slices.DeleteFunc(append(noted.Files(), t.sent...), func(f File) bool { return slices.Contains(t.erased, f) })
	return ListOf(append(files, t.maybeRunning...)...)
}

// Unsent records that a mark lists these files ahead of their upload, so that there is nothing to erase yet.
func (t *Tracker) Unsent(planned List) { t.erased = append(t.erased, planned.Files()...) }

// Send uploads an image, over any file of that name.
func (t *Tracker) Send(ctx context.Context, api *proxmox.Client, f File, image []byte) error {
	t.sent, t.erased = append(t.sent, f), slices.DeleteFunc(t.erased, func(erased File) bool { return erased == f })
	err := api.UploadImport(ctx, f.Host, f.Storage, f.Name, image)
	if proxmox.IsOutcomeUnknown(err) {
		t.maybeRunning = append(t.maybeRunning, f)
	}
	return err
}

// Erase deletes or blanks what is left, also after Ctrl-C, and warns of each file that it has to leave.
func (t *Tracker) Erase(ctx context.Context, api *proxmox.Client, noted List) {
	ctx, cancel := wait.ForCleanup(ctx, eraseLimit)
	defer cancel()
	for _, f := range t.Left(noted).Files() {
		if slices.Contains(t.erased, f) {
			continue
		}
		if err := erase(ctx, api, f); err != nil {
			problem.Warn(ctx, problem.New(f.mayBeLeft(), "It holds user data, and could be neither deleted nor overwritten: %w\n\n"+
				"The next apply tries again. To remove it now, run there: pvesm free %s", err, f.Volume()))
		} else {
			t.erased = append(t.erased, f)
		}
	}
}

// erase also succeeds, with a warning, where no later apply could do better.
func erase(ctx context.Context, api *proxmox.Client, f File) error {
	blanked, err := api.EraseImport(ctx, f.Host, f.Storage, f.Name)
	if blanked {
		problem.Warn(ctx, problem.New("Blank cloud-init uploads are left on "+f.Storage,
			"%s on %s was overwritten with zeros. Deleting it failed, as it does without Datastore.Allocate on /storage/%s.", f.Volume(), f.Host, f.Storage))
	}
	if err == nil {
		return nil
	}
	listing, listErr := api.Listing(ctx)
	if listErr != nil {
		return err
	}
	if other, ok := f.throughAnotherHost(listing); ok {
		if _, err := api.EraseImport(ctx, other, f.Storage, f.Name); err == nil {
			return nil
		}
	} else if _, member := listing.Host(f.Host); !member || proxmox.IsStorageUnknown(err, f.Storage) {
		problem.Warn(ctx, problem.New("The cloud-init upload "+f.Name+" is out of reach for good",
			"%s or its storage %s is no longer part of the cluster. The file holds user data: if that disk still exists, delete it there.", f.Host, f.Storage))
		return nil
	}
	return err
}

// throughAnotherHost finds one that sees the same file, which takes a shared storage.
func (f File) throughAnotherHost(listing *proxmox.Listing) (host string, ok bool) {
	for _, s := range listing.Storages {
		if s.Name == f.Storage && s.Shared && s.Available && s.Host != f.Host && listing.Online(s.Host) {
			return s.Host, true
		}
	}
	return "", false
}

// Warn says of each file that it may be left, and what to do.
func (l List) Warn(ctx context.Context, advice string) {
	for _, f := range l.Files() {
		problem.Warn(ctx, problem.New(f.mayBeLeft(),
			"It holds user data, which every user of that host can read. %s To remove it now, run there: pvesm free %s", advice, f.Volume()))
	}
}

func (f File) mayBeLeft() string {
	return "The cloud-init upload " + f.Name + " may be left on " + f.Host
}
